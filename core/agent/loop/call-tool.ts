import { randomBytes } from "node:crypto";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { MASK } from "../../base/masking/masker.ts";
import { resolvePath } from "../../base/paths.ts";
import type { Action } from "../../schema/action.ts";
import { withAdvice } from "../../schema/approval.ts";
import type { EventOf, Proposal } from "../../schema/events.ts";
import type { ToolCall } from "../../schema/model.ts";
import { throwIfParked } from "../../schema/wait.ts";
import type { Planned } from "../../services/approvals/recorder.ts";
import type { Warning } from "../../services/workspace/checkpoints/checkpoint.ts";
import { copyDependencyPath } from "../../services/workspace/clones/dependencies.ts";
import { prepareForUse } from "../../services/workspace/clones/first-use.ts";
import { AlreadyApplied } from "../../services/workspace/patch/errors.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import { afterTool, beforeTool } from "../hooks/hooks.ts";
import { reportRollbacks, warnOnce } from "../prompt/workspace-notices.ts";
import type { Execution, Tool, ToolPlan, ToolResult } from "../tools/tool.ts";
import { askAboutHosts, askDuring } from "./ask-about-hosts.ts";
import { outcomeOfCutEdit } from "./resume.ts";
import type { Run } from "./run.ts";
import { checkpointCall } from "./with-checkpoint.ts";

export type Outcome = Pick<EventOf<"tool.finished">, "status" | "output" | "exit_code" | "edited"> &
  Pick<ToolResult, "endsRun">;

interface Attempt extends Outcome, Pick<ToolResult, "notices" | "merged" | "savedGit"> {
  warnings?: Warning[];
  /** Set if the tool did run. */
  executed?: Planned;
}

/** A call that has been decided. It runs the tool only if that was allowed. */
type Decided = () => Attempt | Promise<Attempt>;

const ONLY_READ = "Nothing ran: you can only read, and Palyra cannot tell that this command changes nothing.";
const NO_TOOL_HOOKS = { before_tool: [], after_tool: [] };
const MERGED_EDIT_PENDING = "If no result follows, the merged edit was interrupted: read its files before you go on.";
const HOOK_ADVICE = "Do as the hook says, and do not try to get around it.";

/** The one path of every call: validate, plan, decide, execute, record. */
export async function callTool(run: Run, call: ToolCall): Promise<Outcome> {
  const finish = await decideCall(run, call);
  return finish();
}

/** Takes a call as far as its decision, which may wait for a person. The function that it returns does the rest. */
export async function decideCall(run: Run, call: ToolCall): Promise<() => Promise<Outcome>> {
  run.signal.throwIfAborted();
  const attempt = await propose(run, call);
  return async () => conclude(run, call.id, await attempt());
}

async function conclude(run: Run, callId: string, first: Attempt): Promise<Outcome> {
  let last = first;
  let outcome = await record(run, callId, last);
  // A merged edit is a call of its own, so that every proposal has one diff, one decision and one result.
  // The model did not make that call, and so gets its result as context.
  while (last.merged && last.executed) {
    await run.log.append({ type: "context", text: MERGED_EDIT_PENDING });
    run.signal.throwIfAborted();
    const { title, action: merged } = last.merged;
    const { action } = last.executed;
    const revised = action.type === "edit" ? { ...action, files: merged.files } : merged;
    const proposal = { ...last.executed, call_id: newCallId(), title, action: revised };
    const attempt = await decide(run, proposal, last.merged);
    last = await attempt();
    outcome = await record(run, proposal.call_id, last);
    await reportMergedEdit(run, outcome.output);
  }
  await askAboutHosts(run);
  return outcome;
}

export function reportMergedEdit({ log }: Run, output: string): Promise<void> {
  return log.append({ type: "context", text: `The merged edit's result:\n${output}` });
}

async function record(run: Run, callId: string, attempted: Attempt): Promise<Outcome> {
  const { warnings = [], notices = [], executed, merged, endsRun, savedGit: _, ...unmasked } = attempted;
  // Every result passes here. A tool that streams, cuts or saves its output has also masked it before that.
  const masker = await maskerOf(run);
  const outcome = { ...unmasked, output: masker.mask(unmasked.output) };
  await run.log.append({ type: "tool.finished", call_id: callId, ...outcome, streamed: run.log.outputOf(callId) });
  for (const text of notices) await run.log.append({ type: "notice", level: "warning", text: masker.mask(text) });
  await warnOnce(run, warnings);
  await reportRollbacks(run);
  if (executed && !merged && !run.signal.aborted) await afterTool(run, executed, outcome);
  return { ...outcome, endsRun };
}

/** A call that the user makes with a slash command. Hooks are for the model's calls. */
export function callAsUser(run: Run, tool: Tool, input: object): Promise<Outcome> {
  const settings = { ...run.settings, hooks: { ...run.settings.hooks, ...NO_TOOL_HOOKS } };
  const call = { id: newCallId(), name: tool.name, arguments: JSON.stringify(input) };
  return callTool({ ...run, settings, tools: [tool], calledByUser: true }, call);
}

export function newCallId(): string {
  return `call_${randomBytes(12).toString("hex")}`;
}

/** A command that goes on in the background is not over when its call is. */
export async function isReadingCommand({ host }: Run, action: Action & { type: "command" }): Promise<boolean> {
  return !action.background && host.onlyReads(action);
}

async function propose(run: Run, call: ToolCall): Promise<Decided> {
  const { log, signal } = run;
  const proposal = { thread: log.thread, call_id: call.id, name: call.name, input: call.arguments as unknown };
  const earlier = run.resumed?.get(call.id);
  // Its question is still open, so this parks the run again.
  if (earlier?.status === "waiting") await run.host.authorize(earlier.proposal as Planned);
  const known = outcomeOfCutEdit(run, call.id);
  if (known) return () => ({ ...known, executed: earlier?.proposal as Planned });
  const recordUndecided = async (undecided: Proposal): Promise<void> => {
    if (!earlier) await log.append({ type: "tool.proposed", ...undecided, approval_required: false });
  };
  let plan: ToolPlan;
  try {
    proposal.input = parseArguments(run, call);
    await provideNamedPath(run, proposal.input);
    plan = await planCall(run, call);
    if (!run.calledByUser) assertNoMask(plan.action);
  } catch (error) {
    signal.throwIfAborted();
    await recordUndecided({ ...proposal, title: call.name });
    const status = error instanceof AlreadyApplied ? "completed" : "failed";
    return () => ({ status, output: toFailure(error).message });
  }

  const planned = { ...proposal, title: plan.title, action: plan.action };
  // First, so that nobody is asked to approve what would then be refused.
  const refusal = await refusalOf(run, planned);
  if (!refusal) return decide(run, planned, plan);
  await recordUndecided(planned);
  return () => refusal;
}

/** In a clone, a dependency's file is not on the disk until something asks for it. */
async function provideNamedPath(run: Run, input: unknown): Promise<void> {
  const { path } = (input ?? {}) as { path?: unknown };
  const { root } = run.workspace;
  await prepareForUse(root);
  if (typeof path === "string") await copyDependencyPath(run, root, resolvePath(root, path));
}

async function refusalOf(run: Run, planned: Planned): Promise<Attempt | undefined> {
  const { action } = planned;
  if (run.subagent === "explore" && action.type === "command" && !(await isReadingCommand(run, action))) {
    return { status: "failed", output: ONLY_READ };
  }
  const refusal = await beforeTool(run, planned);
  return refusal ? { status: "denied", output: withAdvice(refusal, HOOK_ADVICE) } : undefined;
}

async function decide(run: Run, planned: Planned, plan: ToolPlan): Promise<Decided> {
  const { host, log, signal } = run;
  const { call_id } = planned;
  const authorization = await host.authorize(planned);
  if (!authorization.allowed) {
    return () => ({ status: authorization.status ?? "denied", output: authorization.message });
  }
  // What a command does also depends on the files, such as git's settings, and those may have changed meanwhile.
  if (run.subagent === "explore" && !authorization.read_only) return () => ({ status: "failed", output: ONLY_READ });

  signal.throwIfAborted();
  const start = async (): Promise<Attempt> => {
    await log.append({ type: "tool.started", call_id });
    const show = (text: string): void => log.stream({ channel: "output", call_id, text });
    const waitFor: Execution["waitFor"] = (work, timeout) => askDuring(run, work, timeout);
    return { ...(await execute(plan, signal, { callId: call_id, authorization, show, waitFor })), executed: planned };
  };
  return () => checkpointCall(run, plan, authorization, start);
}

function parseArguments({ host }: Run, call: ToolCall): unknown {
  try {
    const input: unknown = JSON.parse(call.arguments.trim() || "{}");
    return host.moved ? host.moved.toLocalInput(input) : input;
  } catch (error) {
    const cause = `The arguments are not valid JSON (${toFailure(error).message}), so nothing ran.`;
    throw new PalyraError("invalid", `${cause} If they were cut off, do the work in smaller calls.`);
  }
}

export async function planCall(run: Run, call: ToolCall): Promise<ToolPlan> {
  const { name } = call;
  const tool = run.tools.find((candidate) => candidate.name === name);
  if (tool) return tool.plan(parseArguments(run, call), run);
  const names = run.tools.map((candidate) => candidate.name).join(", ");
  throw new PalyraError("invalid", `There is no tool "${name}". The tools are ${names}.`);
}

/** These could write a mask into a file, or send it in the place of a password. An edit checks what it writes. */
function assertNoMask(action: Action): void {
  if (!["command", "mcp", "node"].includes(action.type) || !JSON.stringify(action).includes(MASK)) return;
  const wayOut = "Leave it out, or refer to the secret by its variable or its file.";
  throw new PalyraError("invalid", `Nothing ran: ${MASK} only stands for a secret that you are not shown. ${wayOut}`);
}

async function execute(plan: ToolPlan, signal: AbortSignal, execution: Execution): Promise<Attempt> {
  try {
    const {
      output,
      failed,
      exitCode: exit_code,
      endsRun,
      edited,
      notices,
      merged,
      savedGit,
    } = await plan.execute(execution);
    if (!failed) return { status: "completed", output, exit_code, endsRun, edited, notices, savedGit };
    return { status: signal.aborted ? "interrupted" : "failed", output, exit_code, notices, merged, savedGit };
  } catch (error) {
    signal.throwIfAborted();
    throwIfParked(error);
    return { status: "failed", output: toFailure(error).message };
  }
}
