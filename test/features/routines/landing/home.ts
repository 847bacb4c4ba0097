import { existsSync, readdirSync } from "node:fs";
import { edit, git, write } from "../home.ts";
import { taskHome } from "../tasks/home.ts";

export const CHECK = "sh check.sh";
export const LINES = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
export const add = (path) => write(path, `${path}\n`);
export const change = (word, to = word.toUpperCase()) => edit("a.txt", word, to);

/** Its check runs each script in `test`. At first that only forbids having both `left` and `right`. */
export async function landingHome({ files = {}, ...options } = {}) {
  const user = await taskHome({
    files: {
      "a.txt": LINES,
      "check.sh": "for each in test/*.sh; do sh $each || exit 1; done\n",
      "test/other.sh": "true\n",
      "test/sides.sh": "if [ -e left ] && [ -e right ]; then echo 'both sides'; exit 1; fi\n",
      ...files,
    },
    ...options,
  });
  const { own, project, server, clones } = user;
  if (project.has(".git")) {
    git(project.root, "config", "user.name", "Ada");
    git(project.root, "config", "user.email", "ada@example.com");
  }
  return {
    ...user,
    git: (...args) => git(project.root, ...args),
    /** The id of a task that has made these calls, and has ended. */
    task: async (calls, { prompt = "Work.", ...more } = {}) => {
      server.script(...[calls].flat(), { text: "Done." });
      return (await user.runTask(prompt, { verify: [CHECK], ...more })).id;
    },
    land: (more?) => own.call("tasks.land", { cwd: project.root, ...more }),
    states: (...ids) => Promise.all(ids.map(async (id) => (await user.show(id)).patch.status)),
    scratch: () => (existsSync(clones) ? readdirSync(clones).filter((name) => name.startsWith("landing-")) : []),
  };
}
