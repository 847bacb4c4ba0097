import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { tree } from "../services/workspace/tree.ts";
import { until } from "../support/until.ts";
import { filesAt } from "./project.ts";

/** All that an editor has shown, by the place where it is shown. Each only ever grows at its end. */
function screenOf(client) {
  const screen = {
    text: client.text(),
    thinking: client.text("agent_thought_chunk"),
    notices: client.updates("notice").reduce((all, { title }) => `${all}${title}\n`, ""),
  };
  for (const { toolCallId, status = "", _meta } of client.updates("tool_call", "tool_call_update")) {
    const place = `call ${toolCallId}`;
    screen[place] = (screen[place] ?? "") + status + (_meta?.terminal_output?.data ?? "");
  }
  return screen;
}

export function assertNothingLost(killed, reloaded, prompts) {
  const replayed = screenOf(reloaded);
  for (const [place, shown] of Object.entries(screenOf(killed))) {
    assert.equal(replayed[place]?.slice(0, shown.length), shown, `something shown is lost: ${place}`);
  }
  const asked = reloaded.text("user_message_chunk");
  for (const prompt of prompts) assert.ok(asked.includes(prompt), `something shown is lost: the prompt ${prompt}`);
}

/** Returns which of `generations` the project is, to the last file and folder. */
export function assertWhole(root, fileCount, generations) {
  const entries = Object.entries(tree(root)).map(([name, line]) => [name, line.replace(/^\d+ /, "")]);
  const found = Object.fromEntries(entries);
  const generation = generations.find((candidate) => {
    const files = filesAt(candidate, fileCount);
    const folders = Object.keys(files).flatMap((name) => (name.includes("/") ? [[dirname(name), "folder"]] : []));
    return isDeepStrictEqual(found, { ...files, ...Object.fromEntries(folders) });
  });
  assert.ok(generation !== undefined, `a patch is half applied, or not as reported: ${JSON.stringify(found)}`);
  return generation;
}

/** `ran` has a line for each time that a command ran. `results` are what the model was told, by call. */
export function assertAtMostOnce(ran: string[], allowed, results) {
  assert.deepEqual(ran, [...new Set(ran)], "a tool ran twice");
  for (const id of ran) {
    assert.ok(allowed.has(id), `a tool ran without its approval: ${id}`);
    assert.doesNotMatch(
      results.get(id) ?? "",
      /It had no effect/,
      `a tool ran, and the model is told otherwise: ${id}`,
    );
  }
}

export async function assertNoProcessIn(folder) {
  await until(() => processesIn(folder).length === 0).catch(() => {
    assert.fail(`a process is left: ${processesIn(folder).join(", ")}`);
  });
}

/** Whatever Palyra starts works in the project, so this also finds what has left its group and session. */
function processesIn(folder) {
  if (process.platform !== "linux") {
    const { stdout, error } = spawnSync("lsof", ["-t", "-a", "-d", "cwd", folder], { encoding: "utf8" });
    if (error) throw error;
    return stdout.split("\n").filter(Boolean);
  }
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${folder}/`);
    } catch {
      // It has ended, or is another user's.
      return false;
    }
  });
}
