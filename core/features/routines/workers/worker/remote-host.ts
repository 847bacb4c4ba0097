import type { MovedClone, RunHost } from "../../../../agent/loop/host.ts";
import { PalyraError } from "../../../../base/errors.ts";
import { type Redact, redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import { streamOf } from "../../../../schema/events.ts";
import type { RunContext } from "../../../../schema/run-policy.ts";
import { authorize, currentMode, onlyReads } from "../../../../services/approvals/authorize.ts";
import { hostRules } from "../../../../services/approvals/evaluate.ts";
import { type ApprovalRecorder, type Planned, RecordedDecision } from "../../../../services/approvals/recorder.ts";
import type { InputOf } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";
import type { StoredPatch } from "./stored-patch.ts";

/**
 * The host of a run whose journal is its gateway's. Calls that may wait for a person end with the run's signal.
 * `onExpiry` is called when nobody answered an approval.
 */
export function remoteHost(
  { services: own, rpc, patch, moved }: { services: Services; rpc: GatewayRpc; patch: StoredPatch; moved?: MovedClone },
  run: RunContext,
  onExpiry: () => void,
): RunHost {
  const { signal } = run;
  let settings = own.settings();
  const services = { ...own, settings: () => settings };
  /** The calls under way that may change files. */
  const changing = new Set<string>();
  /** A call that was cut off may have changed files that the gateway has not heard of. */
  let isAhead = run.isResumed ?? false;
  const toInput = (proposal: Planned, decision: RecordedDecision): InputOf<"file"> =>
    redactor(own)({ proposal, finding: RecordedDecision.parse(decision) });
  const recorder: ApprovalRecorder = {
    questions: run.questions,
    async policyContext() {
      const { mode, approvals } = await rpc("terms", {});
      settings = { ...settings, approvals };
      return { ...run, chosenMode: () => mode };
    },
    async record(proposal, decision) {
      const answer = await rpc("file", toInput(proposal, decision), signal);
      if (answer && "decision" in answer && answer.decision === "expired") onExpiry();
      return answer;
    },
    recordDenial: (proposal, decision) => rpc("overrule", toInput(proposal, decision)),
  };
  const journal = maskedJournal(own, rpc, moved);

  return {
    moved,
    history: (after) => rpc("history", { after }),
    async append(ordinal, event) {
      // A new clone is made from the stored patch, so that must have all that the journal says was done.
      const hasChanges = event.type === "tool.finished" && (changing.delete(event.call_id) || isAhead);
      if (!hasChanges) return journal.append(ordinal, event);
      isAhead = false;
      await patch.update(event);
    },
    stream: journal.stream,
    effectiveMode: () => currentMode(services, recorder),
    hostRules: async () => hostRules(services, await recorder.policyContext()),
    onlyReads: (action) => onlyReads(services, recorder, action),
    async authorize(proposal) {
      const authorization = await authorize(services, recorder, proposal);
      if (authorization.allowed && !authorization.read_only) changing.add(proposal.call_id);
      return authorization;
    },
    async reserve(reservation) {
      // These run once a call's result is stored, and may change files too.
      if (settings.hooks.after_tool.length > 0) await patch.update();
      return rpc("reserve", reservation, signal);
    },
    settle: (charge) => rpc("settle", charge),
    admitInputs: () => rpc("admitInputs", {}),
    closeInputs: () => rpc("closeInputs", {}),
    recall: (query, limit) => rpc("recall", { query, limit }, signal),
    remember: (text, scope) => rpc("remember", { text, scope }, signal),
    addressee: (wanted) => rpc("addressee", wanted, signal),
    sendMessage: (addressee, text) => rpc("sendMessage", { ...addressee, text }, signal),
    nodes: () => rpc("nodes", {}, signal),
    invokeNode: (call) => rpc("invokeNode", call, signal),
    routine: () => Promise.reject(new PalyraError("unsupported", "A routine cannot propose another.")),
    describeTasks: noTasks,
    startTasks: noTasks,
    listTasks: noTasks,
  };
}

function noTasks(): Promise<never> {
  return Promise.reject(new PalyraError("unsupported", "A routine or a task cannot start tasks."));
}

/**
 * A run's writes to its gateway's journal, without this machine's keys. The gateway does not know those, so it could
 * not keep them from its watchers, destinations and archive.
 */
function maskedJournal(
  own: Services,
  rpc: GatewayRpc,
  moved: MovedClone | undefined,
): Pick<RunHost, "append" | "stream"> {
  let redact: Redact | undefined;
  /** By stream. A mask is shorter than its key, so the loop's offsets do not hold. */
  const written = new Map<string, number>();
  return {
    append: (ordinal, event) => rpc("append", redactor(own)({ ordinal, event })),
    stream(unmasked) {
      const deltas = unmasked.map(({ start: unmaskedStart, delta: shown }) => {
        if (unmaskedStart === 0 || !redact) redact = redactor(own);
        const delta = redact(moved?.toStored(shown) ?? shown);
        const start = unmaskedStart === 0 ? 0 : (written.get(streamOf(delta)) ?? 0);
        written.set(streamOf(delta), start + delta.text.length);
        return { start, delta };
      });
      return rpc("stream", { deltas });
    },
  };
}
