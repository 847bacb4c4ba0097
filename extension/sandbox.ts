import { env, window } from "vscode";
import type { Caller } from "./agent/connection.ts";
import { withoutIcons, withoutLinks } from "./editor/messages.ts";

export const COPY_COMMAND = "Copy Command";

/** What a quick pick shows without scrolling or cutting a name. */
const VISIBLE_ROWS = 10;
const VISIBLE_LENGTH = 60;

export interface Host {
  host: string;
  reason: string;
}

/** One step for all the hosts. None starts ticked that the user may not see whole. Undefined after Escape. */
export async function pickHosts(
  title: string,
  hosts: Host[],
  isTicked: (host: string) => boolean = () => true,
): Promise<string[] | undefined> {
  const items = hosts.map(({ host, reason }, index) => ({
    label: host,
    description: withoutIcons(reason),
    picked: isTicked(host) && index < VISIBLE_ROWS && host.length <= VISIBLE_LENGTH,
  }));
  const placeHolder = "Which hosts may commands in the sandbox reach?";
  const chosen = await window.showQuickPick(items, { title, placeHolder, canPickMany: true, ignoreFocusOut: true });
  return chosen?.map(({ label }) => label);
}

/** Saves a rule of the project for each registry that the user keeps. False if there was none to offer. */
export async function offerRegistries(connection: Caller, cwd: string): Promise<boolean> {
  const { items } = await connection.call("config.registries", { cwd });
  if (items.length === 0) return false;
  for (const pattern of (await pickHosts("Palyra: Allow Package Registries", items)) ?? []) {
    await connection.call("approvals.rules.add", { cwd, effect: "allow", kind: "host", pattern });
  }
  return true;
}

/** For the moment when the user chooses Auto. */
export async function warnIfNoSandbox(connection: Caller, cwd: string): Promise<void> {
  const { problem } = await connection.call("doctor.sandbox", { cwd });
  if (!problem) return;
  const text = withoutLinks(`No sandbox is available, so Auto asks before commands. ${problem}`);
  // A notification without a button shows only its first line.
  const chosen = await window.showWarningMessage(text, commandIn(problem) ? COPY_COMMAND : "OK");
  if (chosen === COPY_COMMAND) await copyCommand(problem);
}

/** The command that would fix a problem of the sandbox, if there is one. */
export function commandIn(problem: string): string | undefined {
  return /, run: ([\w =.-]+)$/.exec(problem)?.[1];
}

export async function copyCommand(problem: string): Promise<void> {
  await env.clipboard.writeText(commandIn(problem) ?? "");
}
