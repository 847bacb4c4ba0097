import * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import { PalyraError, validate } from "../../base/errors.ts";
import type { Mutex } from "../../base/mutex.ts";
import { parseIfJson } from "../../base/text.ts";
import type { Timeout } from "../../base/timeout.ts";
import type { Action } from "../../schema/action.ts";
import type { Authorization } from "../../schema/approval.ts";
import type { EditedText, StoredEvent } from "../../schema/events.ts";
import type { ToolSpec } from "../../schema/model.ts";
import type { MemoryApi } from "../../schema/note.ts";
import type { RunPolicy } from "../../schema/run-policy.ts";
import type { SavedGit } from "../../schema/workspace/git-change.ts";
import type { Sandbox } from "../../services/sandbox/sandbox.ts";
import type { WorkContext } from "../../services/workspace/workspace.ts";
import type { RunHost } from "../loop/host.ts";
import type { BackgroundCommands } from "./background-commands.ts";
import type { RoutineApi } from "./propose-routine.ts";
import type { TaskApi } from "./propose-tasks.ts";
import type { ChatApi } from "./send-message.ts";
import type { NodeApi } from "./use-node.ts";

export interface ToolContext extends WorkContext {
  host: MemoryApi & RoutineApi & TaskApi & ChatApi & NodeApi & Pick<RunHost, "hostRules">;
  clock: Clock;
  /** Who is there: somebody who reads and replies, somebody who only decides approvals, or nobody. */
  audience: "chat" | "approver" | "nobody";
  background: BackgroundCommands;
  sandbox: Sandbox;
  /** The conversation of the model that makes the call. */
  log: { history(): Promise<StoredEvent[]> };
  /** The call is a slash command of the user's, and no model made it. */
  calledByUser?: boolean;
  /** Set in a routine's run. */
  runPolicy?: RunPolicy;
  /** Set for subagents that write at the same time. They take turns to clone the workspace, and to merge into it. */
  writersTurn?: Mutex;
}

export interface Execution {
  callId: string;
  authorization: Extract<Authorization, { allowed: true }>;
  /** Shows output to the user while the tool runs. */
  show(text: string): void;
  /** Waits for a command, and asks the user meanwhile about the sandbox's connections. `timeout` does not count that. */
  waitFor<Result>(work: Promise<Result>, timeout?: Timeout): Promise<Result>;
}

export interface ToolResult {
  /** What the model reads. */
  output: string;
  failed?: boolean;
  exitCode?: number;
  /** The model is not asked again until the user has replied. */
  endsRun?: boolean;
  edited?: EditedText[];
  /** Warnings for the user, who is not shown the output of an edit that succeeds. */
  notices?: string[];
  /** Of an edit that failed as its files had changed: the same edit, merged with that change, to be decided anew. */
  merged?: EditPlan;
  /** Of a sandboxed command, for its checkpoint. */
  savedGit?: SavedGit[];
}

/** What a call would do. Making a plan changes nothing; only `execute` does, once the plan is allowed. */
export interface ToolPlan {
  title: string;
  action: Action;
  /** It hands the work to a program on this machine, which may change the workspace. */
  mayWriteFiles?: boolean;
  execute(execution: Execution): Promise<ToolResult>;
}

export interface EditPlan extends ToolPlan {
  action: Extract<Action, { type: "edit" }>;
}

export interface Tool {
  name: string;
  /** A call that only reads may run beside others. Planning one must be cheap, as it is done twice. */
  canRunTogether?: boolean;
  spec(): ToolSpec;
  /** For replays: throws if the tool's own arguments are not valid. Absent where only a server can tell. */
  check?(input: unknown): void;
  /** Validates `input` first. What it throws goes to the model as the call's result. */
  plan(input: unknown, context: ToolContext): Promise<ToolPlan>;
}

/** Models often send an object of no fixed shape as JSON text. */
export const AnyObject = z.preprocess(parseIfJson, z.looseObject({}));

export function tool<Input extends z.ZodObject>(declaration: {
  name: string;
  description: string;
  canRunTogether?: boolean;
  input: Input;
  plan: (input: z.output<Input>, context: ToolContext) => ToolPlan | Promise<ToolPlan>;
}): Tool {
  const { name, description, canRunTogether, input: schema, plan } = declaration;
  const subject = `Invalid input for ${name}`;
  const parse = (input: unknown): z.output<Input> => validate(schema, withoutNulls(input), subject);
  return {
    name,
    canRunTogether,
    check(input) {
      // A recording says what became of a call with an unknown argument, which depends on the version that made it.
      if (unknownArguments(schema, input).length === 0) parse(input);
    },
    spec() {
      const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: "input" });
      return { name, description, parameters };
    },
    async plan(input, context) {
      const problems = new Set(unknownArguments(schema, input));
      if (problems.size > 0)
        throw new PalyraError("invalid", `${subject}: ${[...problems].join("; ")}. Nothing was done.`);
      return plan(parse(input), context);
    },
  };
}

/**
 * Describes the arguments that `schema` would drop, at any depth. Without one, a call may do something else than was
 * meant. Strict schemas would refuse them too, but would add `additionalProperties` to every request.
 */
function unknownArguments(schema: unknown, value: unknown, path: string[] = []): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) {
    return unknownArguments(schema.unwrap(), value, path);
  }
  if (Array.isArray(value)) {
    return schema instanceof z.ZodArray ? value.flatMap((item) => unknownArguments(schema.element, item, path)) : [];
  }
  if (!(schema instanceof z.ZodObject) || typeof value !== "object" || value === null) return [];

  const known = Object.keys(schema.shape);
  const given = Object.entries(value).filter(([, field]) => field !== null);
  const unknown = given.flatMap(([key]) => (known.includes(key) ? [] : JSON.stringify(key)));
  if (unknown.length === 0)
    return given.flatMap(([key, field]) => unknownArguments(schema.shape[key], field, [...path, key]));
  const place = path.length > 0 ? ` in ${path.join(".")}` : "";
  return [`there is no argument ${unknown.join(" or ")}${place}, only ${known.join(", ")}`];
}

/** Models often send null for an optional field that they mean to leave out. */
function withoutNulls(input: unknown): unknown {
  if (typeof input !== "object" || input === null || Array.isArray(input)) return input;
  return Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
}
