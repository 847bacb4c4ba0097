import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { basename } from "node:path";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { envelope } from "./tree.ts";

/** A session in a project of `files` that allows everything. `run` has the model make calls, and gives their results. */
export async function editing(files, options = {}) {
  const home = await palyraHome({ files, ...options });
  const client = await home.session({ permission: "allow-once", ...options });
  return { ...home, client, run: (...calls) => runCalls(client, home.server, ...calls) };
}

/** What the client was told beside the model's own words. */
export function notices(client) {
  return [...client.text().matchAll(/^> (.*)$/gm)].map(([, text]) => text.replace(/\\(.)/g, "$1"));
}

export const read = (path, range) => ["read_file", { path, ...range }];
/** A notice without the id of the run that it ends in. */
export const withoutId = (text) => text.replace(/ [\da-f]{8}\.$/, " RUN.");

export const edit = (path, old_text, new_text) => ["edit_file", { path, old_text, new_text }];
export const write = (path, content) => ["write_file", { path, content }];
export const patch = (...lines) => ["apply_patch", { patch: envelope(...lines) }];
export const shell = (command) => ["shell", { command }];

/** Runs git in `cwd` with none of this machine's settings, and returns what it printed. */
export function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: devNull };
  const settings = ["user.name=t", "user.email=t@example.com", "init.defaultBranch=main"].flatMap((one) => ["-c", one]);
  return execFileSync("git", [...settings, ...args], { cwd, env, stdio: "pipe", encoding: "utf8" });
}

export function commitAll(cwd) {
  for (const args of [["init"], ["add", "--all"], ["commit", "--allow-empty", "-m", "Save"]]) git(cwd, ...args);
}

/**
 * Starts a run whose command is `command`, and returns once that has reached the word WAIT in it. `finish` lets it go on,
 * and waits for the run's end.
 */
export async function midCommand(client, server, command) {
  const gate = folder();
  const wait = `echo > ${tmpdir()}/${basename(gate.root)}.ready; until [ -e ${gate.path("go")} ]; do sleep 0.01; done`;
  afterTest(() => rmSync(`${gate.root}.ready`, { force: true }));
  server.script({ calls: [{ name: "shell", input: { command: command.replace("WAIT", wait) } }] });
  const prompt = client.prompt("Go on.");
  await until(() => existsSync(`${gate.root}.ready`));
  return {
    finish() {
      server.script({ text: "Done." });
      gate.write("go", "");
      return prompt;
    },
    release: () => gate.write("go", ""),
  };
}
