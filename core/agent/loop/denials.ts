import { nameOf } from "../../base/http/address.ts";
import { excerpt, someOf } from "../../base/text.ts";
import type { EventOf, Proposal, RunOutcome, StoredEvent } from "../../schema/events.ts";
import type { Run } from "./run.ts";

const TITLE_LENGTH = 80;
/** Whoever chose plan mode asked for a plan, so the changes that it holds back were never part of the job. */
const DENIED_BY_PLAN_MODE = "This call was denied. Plan mode changes nothing.";

/**
 * A model that is denied a call often ends politely, or does only the rest. Palyra cannot tell whether the job was done
 * without that call, so a script is told `blocked`. `events` are those of the run, with its subagents'.
 */
export function blockIfDenied(run: Run, outcome: RunOutcome, events: readonly StoredEvent[]): RunOutcome {
  const denied = deniedCalls(run, events).map((title) => excerpt(title, TITLE_LENGTH));
  if (outcome.status !== "done" || denied.length === 0) return outcome;
  const message = `The run is blocked, as this was denied: ${someOf(denied)}.`;
  return { ...outcome, status: "blocked", error: { kind: "denied", message } };
}

/** How a run ends in which an approval has expired. */
export function blockUnanswered(events: readonly StoredEvent[], isRoutine: boolean): RunOutcome {
  const expired = new Set(
    events.map((event) => event.type === "approval.resolved" && event.decision === "expired" && event.call_id),
  );
  const hosts = hostsOf(
    events.flatMap((event) => (event.type === "tool.proposed" && expired.has(event.call_id) ? event : [])),
  );
  if (hosts.length === 0) return { status: "blocked" };
  const commands = hosts.map((host) => `palyra approvals rules add allow ${host} --kind host`).join("; ");
  const wayOut = isRoutine
    ? `Give the routine ${allowFlags(hosts)}`
    : `For a routine, use ${allowFlags(hosts)}. Otherwise run: ${commands}`;
  const message = `The run is blocked, as nobody answered about a connection to ${someOf(hosts)}. ${wayOut}`;
  return { status: "blocked", error: { kind: "denied", message } };
}

/** The hosts that these proposals would connect to. */
export function hostsOf(proposals: Proposal[]): string[] {
  return [...new Set(proposals.flatMap(({ action }) => (action?.type === "connect" ? nameOf(action) : [])))];
}

export function allowFlags(hosts: string[]): string {
  return hosts.map((host) => `--allow host:${host}`).join(" ");
}

/** The titles of the calls that were denied and not let through later, as one may be once a hook is satisfied. */
function deniedCalls({ audience }: Run, events: readonly StoredEvent[]): string[] {
  const proposals = new Map<string, EventOf<"tool.proposed">>();
  const answeredByScript = new Set<string>();
  const denied = new Map<string, string>();
  for (const event of events) {
    if (event.type === "tool.proposed") proposals.set(event.call_id, event);
    // A script that pipes a chat, or drives the NDJSON shim, knows what it has denied itself.
    if (event.type === "approval.resolved" && (audience === "chat" || event.surface === "shim")) {
      answeredByScript.add(event.call_id);
    }
    if (event.type !== "tool.finished") continue;
    const proposal = proposals.get(event.call_id);
    if (!proposal) continue;
    const hasRun = event.status === "completed" || event.exit_code !== undefined;
    if (hasRun) denied.delete(identityOf(proposal));
    const isExpected = answeredByScript.has(event.call_id) || event.output.startsWith(DENIED_BY_PLAN_MODE);
    if (event.status === "denied" && !isExpected) denied.set(identityOf(proposal), proposal.title);
  }
  return [...new Set(denied.values())];
}

/** An edit that was corrected, or a command that now stays in the sandbox, is the same call. Other titles may be cut. */
function identityOf({ title, action }: EventOf<"tool.proposed">): string {
  if (action?.type === "connect") return nameOf(action);
  return !action || action.type === "edit" || action.type === "command" ? title : JSON.stringify(action);
}
