import type { RunHost } from "../../../../agent/loop/host.ts";
import { PalyraError } from "../../../../base/errors.ts";
import { isInside, realLocation } from "../../../../base/paths.ts";
import { type Redact, redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { Action } from "../../../../schema/action.ts";
import type { Authorization } from "../../../../schema/approval.ts";
import { streamOf } from "../../../../schema/events.ts";
import type { RunContext } from "../../../../schema/run-policy.ts";
import { authorize, currentMode, onlyReads } from "../../../../services/approvals/authorize.ts";
import { hostRules } from "../../../../services/approvals/evaluate.ts";
import { type ApprovalRecorder, type Planned, RecordedDecision } from "../../../../services/approvals/recorder.ts";
import { READING_CAPABILITIES } from "../../../../services/policy/call-permissions.ts";
import type { InputOf } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";

/**
 * The host of a run whose journal is its gateway's. Calls that may wait for a person end with the run's signal.
 * `clone` has its links resolved. `onExpiry` is called when nobody answered an approval.
 */
export function remoteHost(
  own: Services,
  rpc: GatewayRpc,
  run: RunContext,
  clone: string,
  onExpiry: () => void,
): RunHost {
  const { signal } = run;
  let settings = own.settings();
  const services = { ...own, settings: () => settings };
  /** By call: the titles of those that were allowed to reach beyond the clone. */
  const effects = new Map<string, string>();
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
  const currentHostRules: RunHost["hostRules"] = async () => hostRules(services, await recorder.policyContext());
  let hasAllowedConnection = false;
  /** The latest command started with no host allowed. It is no effect, so a rule that is added later must not count. */
  let isOffline = false;

  return {
    history: (after) => rpc("history", { after }),
    ...maskedJournal(own, rpc, effects),
    effectiveMode: () => currentMode(services, recorder),
    async hostRules() {
      const rules = await currentHostRules();
      return isOffline ? rules.filter(({ effect }) => effect === "deny") : rules;
    },
    onlyReads: (action) => onlyReads(services, recorder, action),
    async authorize(proposal) {
      const authorization = await authorize(services, recorder, proposal);
      if (!authorization.allowed) return authorization;
      const { action } = proposal;
      hasAllowedConnection ||= action.type === "connect";
      if (action.type === "command" && authorization.sandboxed && !authorization.read_only) {
        isOffline = !hasAllowedConnection && (await currentHostRules()).every(({ effect }) => effect === "deny");
      }
      const isSealed = isOffline && settings.sandbox.writable_paths.length === 0;
      if (reachesOut(action, authorization, clone, isSealed)) effects.set(proposal.call_id, proposal.title);
      return authorization;
    },
    reserve: (reservation) => rpc("reserve", reservation, signal),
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
 * Whether a call that is allowed may change something that a new clone would not take back.
 * `isSealed` says that the sandbox lets a command reach no host, and no folder but the clone.
 */
export function reachesOut(
  action: Action,
  { read_only, sandboxed }: Extract<Authorization, { allowed: true }>,
  clone: string,
  isSealed: boolean,
): boolean {
  if (action.type === "command") return !read_only && !(sandboxed && isSealed);
  if (action.type === "edit") return action.files.some(({ path }) => !isInside(clone, realLocation(path)));
  if (action.type === "node") return !READING_CAPABILITIES.includes(action.capability);
  return action.type === "mcp" || action.type === "send" || action.type === "remember";
}

/**
 * A run's writes to its gateway's journal, without this machine's keys. The gateway does not know those, so it could
 * not keep them from its watchers, destinations and archive. `effects` has the title of each call that reaches out.
 */
export function maskedJournal(
  own: Services,
  rpc: GatewayRpc,
  effects: Map<string, string>,
): Pick<RunHost, "append" | "stream"> {
  let redact: Redact | undefined;
  /** By stream. A mask is shorter than its key, so the loop's offsets do not hold. */
  const written = new Map<string, number>();
  return {
    append(ordinal, event) {
      const effect = event.type === "tool.started" ? effects.get(event.call_id) : undefined;
      return rpc("append", redactor(own)({ ordinal, event, effect }));
    },
    stream(unmasked) {
      const deltas = unmasked.map(({ start: unmaskedStart, delta: shown }) => {
        if (unmaskedStart === 0 || !redact) redact = redactor(own);
        const delta = redact(shown);
        const start = unmaskedStart === 0 ? 0 : (written.get(streamOf(delta)) ?? 0);
        written.set(streamOf(delta), start + delta.text.length);
        return { start, delta };
      });
      return rpc("stream", { deltas });
    },
  };
}
