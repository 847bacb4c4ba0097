import { createRequire } from "node:module";
import { folder } from "../../support/folder.ts";
import { githubServer, REPOSITORY, TOKEN } from "./github-server.ts";
import { git, routineHome } from "./home.ts";
import { addHook, hubSigned, post } from "./sender.ts";

export const examplesOf = (name) =>
  createRequire(import.meta.url)("@octokit/webhooks-examples").find((event) => event.name === name).examples;

/** A copy of Octokit's first example of that event and action. */
export const example = (name, action) => structuredClone(examplesOf(name).find((one) => one.action === action));

/** A user whose project's origin is on the mock. Git finds it in the bare repository `origin`. */
export async function githubHome({ config = "", ...options } = {}) {
  const origin = folder().root;
  git(origin, "init", "--quiet", "--bare", "--initial-branch", "main");
  const github = await githubServer(origin);
  const user = await routineHome({
    ...options,
    config: `routines.github.api_url = "${github.url}/api/v3/"\n${config}`,
    env: { GITHUB_TOKEN: TOKEN },
  });
  const remote = `${github.url}/${REPOSITORY}.git`;
  user.home.write(".gitconfig", `[url "${origin}"]\ninsteadOf = ${remote}\n`);
  git(user.project.root, "remote", "add", "origin", remote);
  git(user.project.root, "push", "--quiet", origin, "main");

  /** Commits `files` on a branch that only the origin has, and gives the commit. */
  function pushBranch(branch, files, message = "Change") {
    const other = folder();
    git(other.root, "clone", "--quiet", origin, ".");
    for (const [path, content] of Object.entries(files)) other.write(path, content);
    git(other.root, "add", ".");
    git(other.root, "commit", "--quiet", "-m", message);
    git(other.root, "push", "--quiet", "origin", `HEAD:refs/heads/${branch}`);
    return git(other.root, "rev-parse", "HEAD");
  }

  /** Starts a gateway with one routine. `deliver` sends it a webhook as GitHub does, and `run` waits for what follows. */
  async function listen(fields) {
    await user.serve();
    const hook = await addHook(user, fields);
    function deliver(name, payload) {
      const body = JSON.stringify(payload);
      return post(hook.url, body, { ...hubSigned(hook.secret, body), "x-github-event": name });
    }
    return { ...hook, deliver, run: async (...event) => user.ended((await deliver(...event)).execution_id) };
  }

  return { ...user, github, origin, pushBranch, listen };
}

/** The webhook of pull request #2, from the branch "changes". The mock learns of it too. */
export function openPull({ github, pushBranch }, files = { "b.txt": "new\n" }) {
  const event = example("pull_request", "opened");
  event.pull_request.head.sha = pushBranch("changes", files);
  github.data.pulls.push(structuredClone(event.pull_request));
  return event;
}
