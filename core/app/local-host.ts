import type { RunHost } from "../agent/loop/host.ts";
import { PalyraError } from "../base/errors.ts";
import type { FeatureEngine } from "../features/engine.ts";
import type { OperationContext } from "../platform/operation.ts";
import { projectFolder, type RunContext } from "../schema/run-policy.ts";
import { authorize, currentMode, onlyReads } from "../services/approvals/authorize.ts";
import { hostRules } from "../services/approvals/evaluate.ts";
import { localRecorder } from "../services/approvals/recorder.ts";
import { reserverFor } from "../services/budgets/reserve.ts";
import { appendDeltas, appendEvent, firstSeq, lastOrdinal, readEvents } from "../services/sessions/journal.ts";
import { admitSteering, closeSteering } from "../services/sessions/runs/inputs.ts";
import { chargeEntry } from "../services/usage/ledger.ts";

/** The host of a run whose journal is this process's own store. */
export function localHost(engine: FeatureEngine, run: RunContext): RunHost {
  const services = engine.services();
  const { store } = services;
  const { sessionId, signal } = run;
  const cwd = projectFolder(run);
  const recorder = localRecorder(
    services,
    run,
    run.runPolicy &&
      (async (request) => (await import("../features/routines/steps/queue.ts")).queueStep(services, run, request)),
  );
  const reserve = reserverFor(services, { ...run, routineId: run.runPolicy?.routineId });
  const earlierAppends = run.isResumed ? lastOrdinal(store, run.runId) : 0;
  const tasks = (): Promise<typeof import("../features/routines/tasks/from-chat.ts")> =>
    import("../features/routines/tasks/from-chat.ts");
  const asSender = (): OperationContext => {
    if (!run.sender) throw new PalyraError("unsupported", "A routine or a task cannot start tasks.");
    return engine.contextOf(run.sender.caller);
  };
  return {
    history: async (afterSeq) => readEvents(store, run.sessionId, afterSeq || firstSeq(store, run.sessionId)),
    async append(ordinal, event) {
      const append = (): void => appendEvent(services, run, event, earlierAppends + ordinal);
      // Were an intent lost to a power cut, an effect that did happen would be reported as one that never started.
      if (event.type === "tool.started") store.durably(append);
      else append();
    },
    // With many runs streaming, commits are most of the cost.
    stream: (deltas) => store.together(() => appendDeltas(store, run, deltas)),
    effectiveMode: () => currentMode(services, recorder),
    hostRules: async () => hostRules(services, await recorder.policyContext()),
    onlyReads: (action) => onlyReads(services, recorder, action),
    authorize: (proposal, withdrawn) => authorize(services, recorder, proposal, withdrawn),
    reserve,
    settle: async (charge) => chargeEntry(store, run.runId, charge),
    recall: async (query, limit) =>
      (await import("../services/memory/search.ts")).searchNotes(services, { cwd, query, limit }, signal),
    remember: async (text, scope) =>
      (await import("../services/memory/remember.ts")).remember(services, { cwd, scope, sessionId }, text, signal),
    routine: async (proposed, save) =>
      (await import("../features/routines/proposal.ts")).takeProposal(services, run, proposed, save),
    describeTasks: async (proposed) => (await tasks()).describeProposal(proposed),
    startTasks: async (wanted, mode) => (await tasks()).startFromChat(asSender(), run, wanted, mode),
    listTasks: async () => (await tasks()).listForChat(asSender(), run),
    addressee: async (wanted) => (await import("../features/channels/send.ts")).findAddressee(services, wanted),
    sendMessage: async (addressee, text) =>
      (await import("../features/channels/send.ts")).sendAndWait(services, addressee, text, signal),
    nodes: async () => (await import("../features/devices/devices.ts")).listNodes(services),
    invokeNode: async (call) =>
      (await (await import("../features/devices/invoke.ts")).invokeNode(services, call, signal)).output,
    admitInputs: async () => admitSteering(services, run),
    closeInputs: async () => closeSteering(store, run.runId),
    async openClone(work, temporaryFolder) {
      const { openSubagentClone } = await import("../features/routines/tasks/subagent-clone.ts");
      const clone = await openSubagentClone({ services, signal }, run, work);
      if (!clone) return undefined;
      const inClone = localHost(engine, { ...run, cwd: clone.cwd, temporaryFolder });
      // One guard serves the whole run, so that a budget asks and warns once.
      return { ...clone, host: { ...inClone, reserve } };
    },
  };
}
