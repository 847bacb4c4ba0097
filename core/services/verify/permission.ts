import { randomUUID } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import { sha256 } from "../../base/sha256.ts";
import { asTitle } from "../../schema/action.ts";
import { evaluate } from "../approvals/evaluate.ts";
import { askOnce } from "../approvals/recorder.ts";
import { type CheckContext, policyContextOf } from "./context.ts";

/** The commands that the user has let run with no sandbox. */
const approved = new WeakMap<CheckContext, Set<string>>();

/** Throws a `denied` error unless the commands may run in `cwd`. With a `sandboxProblem`, they need a rule or a yes. */
export async function authorizeChecks(
  context: CheckContext,
  cwd: string,
  commands: string[],
  sandboxProblem: string | undefined,
): Promise<void> {
  const known = approved.get(context) ?? new Set();
  const open: string[] = [];
  for (const command of commands) {
    const action = { type: "command", command, cwd } as const;
    const { outcome, rules, reason } = await evaluate(context.services, policyContextOf(context, cwd), action);
    if (outcome === "deny" && rules.length > 0) throw notRun(reason);
    const isAllowedByRule = outcome === "allow" && rules.length > 0;
    if (sandboxProblem && !isAllowedByRule && !known.has(command)) open.push(command);
  }
  if (open.length === 0) return;
  const cause = `There is no sandbox, so the patch's code would run with all your rights. ${sandboxProblem}`;
  const refusal = await (context.ask ? context.ask(open, cause) : askInInbox(context, open, cause));
  if (refusal) throw notRun(`${refusal} There is no sandbox, so each needs an approval, or a rule that allows it.`);
  approved.set(context, new Set([...known, ...open]));
}

/** Returns why the commands may not run, unless they may. */
export async function askInInbox(
  { services, signal, project, origin = {}, approvalWaitMs, resumableAs, notify }: CheckContext,
  commands: string[],
  cause: string,
): Promise<string | undefined> {
  const request = {
    call_id: `checks_${resumableAs ? sha256(JSON.stringify([resumableAs, commands, cause])) : randomUUID()}`,
    subject_type: "tool" as const,
    summary: asTitle(`Run the checks outside the sandbox: ${commands.join("; ")}`),
    cause,
    offers: { allow: [], deny: [] },
    session_id: origin.sessionId ?? "",
    run_id: origin.runId ?? "",
    cwd: project,
    tool: "verify",
    input: { commands, execution_id: origin.executionId, request_id: origin.requestId },
    plan: { type: "command", command: commands.join("\n"), cwd: project, outside_sandbox: true } as const,
  };
  const onAsked = (id: string): void =>
    notify?.(
      `The checks wait for an approval, as there is no sandbox: palyra approvals decide ${id.slice(0, 8)} --decision allow`,
    );
  // Unlike a run's question, this one is closed by nothing else when the work is cancelled.
  const waits = { approvalWaitMs, canPark: resumableAs !== undefined, signal: new AbortController().signal };
  const { decision, principal, reason } = await askOnce(services, request, waits, { withdrawn: signal, onAsked });
  signal.throwIfAborted();
  if (decision === "allow") return undefined;
  return decision === "deny" ? `Denied by ${principal}. ${reason ?? ""}`.trim() : (reason ?? "Nobody answered.");
}

function notRun(why: string): PalyraError {
  return new PalyraError("denied", `The checks were not run. ${why}`);
}
