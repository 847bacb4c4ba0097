import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Engine } from "../../../core/app/engine.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { captureBase } from "../../../core/services/workspace/clones/base.ts";
import { makeClone } from "../../../core/services/workspace/clones/clone.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";

export const sh = (cwd, script, env) =>
  execFileSync("sh", ["-ec", script], {
    cwd,
    encoding: "utf8",
    env: { ...process.env, ...IDENTITY, ...env },
  }).trimEnd();

const IDENTITY = {
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};
export const COMMIT_ALL = "git init -q && git add -A && git commit -qm Start";

/** Enough files for `at` to be mounted, where that works, and not copied. */
export const manyFiles = (at) =>
  Object.fromEntries(Array.from({ length: 320 }, (_, n) => [`${at}/many/${n}.js`, `${n}`]));

export function link(project, path, target) {
  mkdirSync(dirname(project.path(path)), { recursive: true });
  symlinkSync(target, project.path(path));
}

/** A project, and the means to clone it in this process. */
export async function cloning(files, script = COMMIT_ALL) {
  const user = await palyraHome({ files, format: null });
  const engine = new Engine(user.env, systemClock);
  afterTest(() => engine.close());
  sh(user.project.root, script);
  const notes = [];
  const context = {
    services: engine.services(),
    signal: new AbortController().signal,
    notify: (text) => notes.push(text),
  };
  const scratch = folder();
  let made = 0;
  const fresh = () => scratch.path(`with space, ${made++}`);
  const capture = (options, source = user.project.root) => captureBase(context, source, fresh(), options);
  const cloneOf = async (base) => {
    const clone = await makeClone(context, base, fresh());
    return { ...clone, path: (name) => join(clone.cwd, name), sh: (text) => sh(clone.cwd, text) };
  };
  return {
    ...user,
    context,
    notes,
    scratch,
    capture,
    cloneOf,
    clone: async (...args) => cloneOf(await capture(...args)),
  };
}
