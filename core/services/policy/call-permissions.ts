import { PalyraError } from "../../base/errors.ts";
import { type Action, MAX_TITLE_LENGTH } from "../../schema/action.ts";
import type { RequiredPermission } from "./permission.ts";

// Calls to something outside Palyra, which rules name as `whose/what`.

const FORMS = {
  mcp: { noun: "MCP tool", form: "server/tool", examples: "github/get_* or github/*" },
  send: { noun: "chat", form: "channel/recipient", examples: "slack/C0123 or slack/*" },
  node: { noun: "capability of a device", form: "device/capability", examples: "nas/files.read or nas/files.*" },
};
export type CallKind = keyof typeof FORMS;

const IN_FULL = " Its arguments in full: ";
export const READING_CAPABILITIES = ["system.health", "files.list", "files.read"];

/** A server may say that a tool only reads, but nothing holds it to that, so every call counts as a change. */
export function mcpNeeds({ server, tool, arguments: input }: Action & { type: "mcp" }): RequiredPermission[] {
  const subject = `${server}/${tool}`;
  const cause = `It calls a tool of the MCP server "${server}", which may change anything.`;
  return [callNeed("mcp", subject, withArguments(cause, subject, input))];
}

export function sendNeeds({ channel, to, text }: Action & { type: "send" }): RequiredPermission[] {
  const subject = `${channel}/${to}`;
  return [callNeed("send", subject, withArguments("It sends a message to a chat.", subject, text))];
}

export function nodeNeeds({ device, capability, input }: Action & { type: "node" }): RequiredPermission[] {
  const subject = `${device}/${capability}`;
  const need = callNeed("node", subject, withArguments(`It uses another machine, "${device}".`, subject, input));
  // One click must not allow every command there for good.
  const suggest: RequiredPermission["suggest"] = (effect) =>
    effect === "allow" && capability === "shell.run" ? undefined : need.suggest(effect);
  return [{ ...need, suggest, changes: !READING_CAPABILITIES.includes(capability) }];
}

export function isCallKind(kind: string): kind is CallKind {
  return Object.hasOwn(FORMS, kind);
}

export function validateCallPattern(kind: CallKind, pattern: string): void {
  if (/^(\*|[^*]+\/[^*]*\*|[^*]+\/[^*]+)$/.test(pattern)) return;
  const { noun, form, examples } = FORMS[kind];
  throw new PalyraError(
    "invalid",
    `"${pattern}" names no ${noun}. Write ${form}, which may end in *, as in ${examples}.`,
  );
}

function callNeed(kind: CallKind, subject: string, cause: string): RequiredPermission {
  return {
    kind,
    subject,
    cause,
    changes: true,
    matches: (pattern, effect) =>
      effect === "deny" ? covers(pattern.toLowerCase(), subject.toLowerCase()) : covers(pattern, subject),
    suggest: () => (subject.includes("*") ? undefined : subject),
  };
}

/** The call's title is its subject and its arguments. Where that is cut, the cause has them whole. */
function withArguments(cause: string, subject: string, input: unknown): string {
  const sent = JSON.stringify(input);
  return `${subject} ${sent}`.length > MAX_TITLE_LENGTH ? `${cause}${IN_FULL}${sent}` : cause;
}

/** For a surface that shows the arguments by themselves. */
export function withoutArguments(cause: string): string {
  return cause.split(IN_FULL, 1)[0] ?? cause;
}

function covers(pattern: string, name: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}
