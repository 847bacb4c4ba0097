import { symlinkSync } from "node:fs";
import { relative } from "node:path";
import { analyzeCommand } from "../../../../core/services/shell/analyze.ts";
import { folder } from "../../../support/folder.ts";

const FILES = `
  project/.git/HEAD project/.git/hooks/pre-commit.sample project/.env project/.env.example project/README.md
  project/package.json project/src/app.ts project/src/secrets.ts project/src/lib/util.ts project/docs/guide.md
  project/app/[id]/page.tsx project/deploy/server.key project/deploy/run.sh project/odd/--output=x project/odd/a.txt
  project/node_modules/dep/index.js project/node_modules/dep/test.key project/bare/HEAD project/bare/objects/x
  home/.ssh/id_rsa home/notes.txt outside/data.txt outside/deep/x.txt`;

const LINKS = {
  "project/links/out": "../../outside/deep",
  "project/links/settings": "../.env",
  "project/links/dangling": "../../outside/new.txt",
  "project/lib": "src/lib",
};

/** A project with secrets and links, beside a home and a folder that is outside it. Commands are never run. */
export function workspace(extra = {}) {
  const files = Object.fromEntries(FILES.match(/\S+/g).map((name) => [name, ""]));
  const dir = folder({
    ...files,
    "project/links/a.txt": "",
    "project/.gitignore": "node_modules/\n/deploy\n",
    ...extra,
  });
  for (const [name, target] of Object.entries(LINKS)) symlinkSync(target, dir.path(name));
  const root = dir.path("project");
  const analyze = (command) => analyzeCommand(command, { cwd: root, roots: [root], home: dir.path("home") });
  return {
    ...dir,
    root,
    analyze,
    /** The command's own part, which comes after those of its substitutions. */
    part: (command) => analyze(command).parts.at(-1),
    names: (paths) => paths.map((path) => relative(root, path).replaceAll("\\", "/")).sort(),
  };
}
