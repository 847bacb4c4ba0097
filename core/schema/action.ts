import * as z from "zod";
import { startOf } from "../base/text.ts";
import type { Proposal } from "./events.ts";
import { FilePreview } from "./file-preview.ts";
import { Mode } from "./modes.ts";
import { NoteScope } from "./note.ts";

/** A title of this length is shown whole wherever a call is. */
export const MAX_TITLE_LENGTH = 200;

export function asTitle(text: string): string {
  return text.length > MAX_TITLE_LENGTH ? `${startOf(text, MAX_TITLE_LENGTH - 1)}…` : text;
}

export const PlanStep = z.object({
  text: z.string().min(1).max(500),
  status: z.enum(["pending", "in_progress", "completed"]),
});
export type PlanStep = z.infer<typeof PlanStep>;

/** An `explore` subagent can only read, so several may run together. */
export const SUBAGENTS = ["general", "explore"] as const;
export type SubagentKind = (typeof SUBAGENTS)[number];

/** What a tool call would do: all that policy and the user decide on. Paths are absolute. */
export const Action = z.discriminatedUnion("type", [
  /** `list` reads names only, and `search` skips likely secrets below `path`. */
  z.object({ type: z.literal("read"), how: z.enum(["file", "list", "search"]), path: z.string() }),
  /** With a `doubt`, only a person can allow it. That is the sentence that they are shown. */
  z.object({ type: z.literal("edit"), files: z.array(FilePreview), doubt: z.string().optional() }),
  z.object({
    type: z.literal("command"),
    command: z.string(),
    cwd: z.string(),
    outside_sandbox: z.boolean().optional(),
    background: z.boolean().optional(),
  }),
  z.object({ type: z.literal("plan"), steps: z.array(PlanStep) }),
  z.object({ type: z.literal("exit_plan"), plan: z.string(), mode: Mode }),
  z.object({ type: z.literal("question"), question: z.string(), options: z.array(z.string()) }),
  z.object({ type: z.literal("fetch"), url: z.string() }),
  /** No tool makes this one: a command in the sandbox waits for a connection, or `has_failed` without it. */
  z.object({
    type: z.literal("connect"),
    hostname: z.string(),
    port: z.number(),
    command: z.string(),
    has_failed: z.boolean(),
  }),
  z.object({ type: z.literal("remember"), scope: NoteScope, text: z.string() }),
  /** No tool makes this one: a run asks to spend past a budget. */
  z.object({ type: z.literal("budget"), budget: z.string() }),
  /** No tool makes this one: Palyra runs checks on a copy. With a `doubt`, which the user is shown, it asks first. */
  z.object({ type: z.literal("verify"), commands: z.array(z.string()), doubt: z.string().optional() }),
  /** Saving a routine, starting tasks, or one of a routine's own actions. `detail` says all that it would do. */
  z.object({ type: z.literal("routine"), detail: z.string() }),
  /** `tool` is the server's own name for it, however the model reached it. */
  z.object({
    type: z.literal("mcp"),
    server: z.string(),
    tool: z.string(),
    arguments: z.record(z.string(), z.unknown()),
  }),
  /** A message that the agent itself wants to send to a chat. */
  z.object({ type: z.literal("send"), channel: z.string(), to: z.string(), text: z.string() }),
  /** `device` is the device's name. */
  z.object({
    type: z.literal("node"),
    device: z.string(),
    capability: z.string(),
    input: z.record(z.string(), z.unknown()),
  }),
  /** No tool makes this one: a device asks to be paired. */
  z.object({ type: z.literal("pairing"), device: z.string() }),
  /** No tool makes this one: the sandbox has set aside what a command made at `path`, and it is `kept` elsewhere. */
  z.object({ type: z.literal("restore"), files: z.array(z.object({ path: z.string(), kept: z.string() })) }),
  /** Each call that the subagent makes is decided by itself. */
  z.object({ type: z.literal("delegate"), task: z.string(), agent: z.enum(SUBAGENTS).optional() }),
  /** Reads only what Palyra itself knows, such as which tools there are. */
  z.object({ type: z.literal("lookup") }),
]);
export type Action = z.infer<typeof Action>;

/** The files and folders that an action names. */
export function pathsOf(action: Action): string[] {
  if (action.type === "edit") return action.files.map((file) => file.path);
  return action.type === "read" ? [action.path] : [];
}

/** A call as approvals and hooks know it. An MCP tool is `server/tool`, however the model reached it. */
export function canonicalCall({ name, input, action }: Proposal): { tool: string; input: unknown } {
  if (action?.type === "mcp") return { tool: `${action.server}/${action.tool}`, input: action.arguments };
  return { tool: name, input };
}

/** What a call says to the user, as Markdown. Every surface shows it as it shows an answer. */
export function messageToUser(action: Action | undefined): string | undefined {
  if (action?.type === "exit_plan") return action.plan;
  if (action?.type !== "question") return undefined;
  const options = action.options.map((option, index) => `${index + 1}. ${option.replace(/\s+/g, " ")}`);
  return `${action.question}\n\n${options.join("\n")}`.trimEnd();
}

export type Question = Extract<Action, { type: "question" }>;

/** An option's number stands for that option, unless the number is an option itself. */
export function chosenAnswer({ options }: Question, typed: string): string {
  if (options.includes(typed)) return typed;
  return options[Number(/^#?(\d)[.)]?$/.exec(typed)?.[1]) - 1] ?? typed;
}
