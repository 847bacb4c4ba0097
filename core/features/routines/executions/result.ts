import { allowFlags, hostsOf } from "../../../agent/loop/denials.ts";
import { Verdict, verdictTool } from "../../../agent/tools/verdict.ts";
import type { ErrorKind } from "../../../base/errors.ts";
import { endOf, excerpt, someOf } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import { answerOf, type EventOf, type StoredEvent } from "../../../schema/events.ts";
import type { CommandRecord } from "../../../schema/records/execution.ts";
import { effectiveEvents } from "../../../services/sessions/history.ts";
import { readEvents } from "../../../services/sessions/journal.ts";
import { KEPT_OUTPUT_LENGTH } from "../clone/command.ts";
import { capturePatch } from "../patch/capture.ts";
import type { ExecutionOutcome } from "./finish.ts";
import { addNote, type ExecutionRow, getRow, updateRow } from "./rows.ts";
import { ROUTINE_TOOLS } from "./run-policy.ts";

const LIMITS = {
  max_steps: "It stopped at the limit of steps (the setting max_steps).",
  max_tokens: "Its last reply was cut off at the model's output limit.",
  refusal: "The model declined to answer.",
};

/** What no wait would fix, but the user may: an untrusted certificate, a refused key, a missing model or price. */
const MODEL_UNAVAILABLE: ErrorKind[] = ["connectivity", "auth", "precondition"];

export interface RunResult {
  ending: ExecutionOutcome;
  summary: string | null;
  verdict: Verdict;
  warnings: string[];
}

type Call = EventOf<"tool.proposed"> & { result?: EventOf<"tool.finished">; wasUnanswered?: boolean };

/** Stores the run's summary and patch, however it ended. */
export async function collectResult(services: Services, id: string): Promise<RunResult | undefined> {
  const { store } = services;
  const { session_id, cwd, work_status } = getRow(store, id);
  // With only outward steps left, its patch is final.
  if (session_id === null || work_status !== null) return undefined;
  const result = resultOf(store, session_id);
  store.transaction(() => {
    updateRow(store, id, { summary: result.summary, noteworthy: Number(result.verdict.noteworthy) });
    for (const warning of result.warnings) addNote(store, id, warning);
  });
  if (cwd !== null) await capturePatch(services, id, cwd);
  return result;
}

/** All of it comes from the journal, so it is the same for a run whose process died. */
function resultOf(store: Store, sessionId: string): RunResult {
  const journal = readEvents(store, sessionId, 0);
  const calls = callsIn(journal);
  const answers = effectiveEvents(journal).flatMap((event) =>
    event.type === "assistant.message" && event.incomplete !== "discarded" ? answerOf(event).trim() : [],
  );
  const given = calls.findLast(({ name, result }) => name === verdictTool.name && result?.status === "completed");
  const lenient = Verdict.extend({ withhold: Verdict.shape.withhold.catch(undefined) });
  return {
    ending: endingOf(journal),
    summary: answers.findLast(Boolean) ?? null,
    verdict: given ? lenient.parse(given.input) : { noteworthy: true },
    warnings: journal.flatMap((event) =>
      // Nobody undoes anything in a clone.
      event.type === "notice" && event.level === "warning" && !event.text.startsWith("Undo ") ? event.text : [],
    ),
  };
}

/** The setup, and then what the model ran or tried to. */
export function commandsOf(store: Store, { setup, session_id }: ExecutionRow): CommandRecord[] {
  const calls = session_id === null ? [] : callsIn(readEvents(store, session_id, 0));
  const commands = calls.flatMap(({ action, result, wasUnanswered }): CommandRecord | [] => {
    if (action?.type !== "command" || !result) return [];
    const { status, exit_code = null, output } = result;
    if (status === "queued") return [];
    return {
      command: action.command,
      status: wasUnanswered ? "unanswered" : status,
      exit_code,
      output: endOf(output, KEPT_OUTPUT_LENGTH),
    };
  });
  return setup === null ? commands : [JSON.parse(setup) as CommandRecord, ...commands];
}

function callsIn(journal: StoredEvent[]): Call[] {
  const calls: Call[] = [];
  for (const event of journal) {
    if (event.type === "tool.proposed") calls.push({ ...event });
    if (event.type !== "tool.finished" && event.type !== "approval.resolved") continue;
    const call = calls.findLast(({ call_id }) => call_id === event.call_id);
    if (call && event.type === "tool.finished") call.result = event;
    if (call && event.type === "approval.resolved") call.wasUnanswered = event.decision === "expired";
  }
  return calls;
}

/** Of the last round. What an earlier one was denied has been answered by the feedback that followed it. */
function endingOf(journal: StoredEvent[]): ExecutionOutcome {
  const round = journal.slice(
    Math.max(
      0,
      journal.findLastIndex(({ type }) => type === "run.started"),
    ),
  );
  const calls = callsIn(round);
  const { status, limit, error } = round.findLast((event) => event.type === "run.finished") ?? {};
  if (status === "cancelled") return { status: "interrupted", reason: "Its run was cancelled.", wasStopped: true };
  if (status === "failed") {
    const wasUnanswered =
      callsIn(journal).length === 0 && error !== undefined && MODEL_UNAVAILABLE.includes(error.kind);
    return { status, reason: error?.message, isFinal: error?.kind === "precondition", wasUnanswered };
  }
  if (status !== "done" && status !== "blocked") return { status: "interrupted", reason: "Its run was interrupted." };

  // A model that is refused often ends politely, which must not pass for success.
  const offered = journal.find((event) => event.type === "session.prefix")?.tools.map(({ name }) => name) ?? [];
  const isWithheld = (name: string): boolean => ROUTINE_TOOLS.includes(name) && !offered.includes(name);
  const refused = calls.filter(({ name, result }) => result?.status === "denied" || isWithheld(name));
  // The model asks only where it has no safe choice, so what it did without the answer cannot pass for the job.
  const unanswered = refused.flatMap(({ action }) =>
    action?.type === "question" ? excerpt(action.question, 200) : [],
  );
  if (unanswered.length > 0 && unanswered.length === refused.length) {
    return { status: "blocked", reason: `It got no answer to its question: ${someOf([...new Set(unanswered)])}` };
  }
  if (refused.length > 0 || status === "blocked") {
    const hosts = hostsOf(refused);
    const needsMore = hosts.length === 0 || refused.some(({ action }) => action?.type !== "connect");
    const wayOut = [
      hosts.length > 0 && `To let it connect, give it ${allowFlags(hosts)}.`,
      needsMore &&
        "To let it go on unattended, give it --allow RULE or --tool NAME. To leave the sandbox, a command needs --allow unsandboxed:COMMAND.",
    ]
      .filter(Boolean)
      .join(" ");
    return { status: "blocked", reason: `${describeRefused(refused)} ${wayOut}` };
  }
  return limit ? { status: "failed", reason: LIMITS[limit], isFinal: true } : { status: "completed" };
}

function describeRefused(refused: Call[]): string {
  const titlesOf = (calls: Call[]): string => someOf([...new Set(calls.map(({ title }) => excerpt(title, 80)))]);
  const denied = titlesOf(refused.filter(({ wasUnanswered }) => !wasUnanswered));
  const unanswered = titlesOf(refused.filter(({ wasUnanswered }) => wasUnanswered));
  const sentences = [denied && `It was denied: ${denied}.`, unanswered && `Nobody answered: ${unanswered}.`];
  return sentences.filter(Boolean).join(" ") || "It needed an approval, and did not get it.";
}
