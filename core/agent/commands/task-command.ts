import { sep } from "node:path";
import { fileURLToPath } from "node:url";
import { toFailure, unlessItFails } from "../../base/errors.ts";
import { displayPath } from "../../base/paths.ts";
import { fenced } from "../../base/text.ts";
import type { PromptPart, RunOutcome } from "../../schema/events.ts";
import type { Run } from "../loop/run.ts";
import { refuseCommand } from "./patch-command.ts";

/** `/task PROMPT` starts a task, and `/task` lists them. */
export async function runTaskCommand(run: Run, argument: string): Promise<RunOutcome> {
  const { host, log, checks = [] } = run;
  const parts = (await log.journal()).findLast((event) => event.type === "user.message")?.prompt ?? [];
  const command = parts.find(({ type }) => type === "text");
  const texts = parts.map((part) => (part === command ? argument : textOf(run, part)));
  const prompt = texts.join("").trim();
  const { mode } = await host.effectiveMode();
  if (parts.some(({ type }) => type === "image"))
    return refuseCommand(run, "No task was started: it cannot take an image.");
  if (prompt && mode === "plan") return refuseCommand(run, "No task was started: plan mode changes nothing.");
  // Whoever can switch the mode gets a task's own default, with which it works unattended. A chat's sender gets no more rights.
  const taskMode = run.isSenderBound || mode === "full-access" ? mode : undefined;
  try {
    const text = await (prompt ? host.startTasks([{ prompt, verify: checks }], taskMode) : host.listTasks());
    await log.append({ type: "notice", level: "info", text });
    return { status: "done" };
  } catch (error) {
    const { kind, message } = toFailure(error);
    if (kind === "internal" || run.isScripted) throw error;
    return refuseCommand(run, `No task was started. ${message}`);
  }
}

/** A task's prompt is plain text. It works in a clone, so it must know the project's files by relative paths. */
function textOf({ workspace }: Run, part: PromptPart): string {
  if (part.type === "image") return "";
  if (part.type === "text") return ` ${part.text}`;
  const path = unlessItFails(() => displayPath(workspace.root, fileURLToPath(part.uri)).replaceAll(sep, "/"));
  const name = path ? path + new URL(part.uri).hash : part.uri;
  return part.type === "link" ? ` ${name}` : `\n\nAttached, from ${name}:\n${fenced(part.text)}\n`;
}
