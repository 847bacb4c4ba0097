import type { RunHost } from "../../../../agent/loop/host.ts";
import { PalyraError } from "../../../../base/errors.ts";
import type { Services } from "../../../../platform/services.ts";
import type { SessionEvent } from "../../../../schema/events.ts";
import type { RunContext, RunPolicy } from "../../../../schema/run-policy.ts";
import { localRecorder } from "../../../../services/approvals/recorder.ts";
import { queueStep } from "../../steps/queue.ts";
import type { AnswerTo, InputOf, RunCallName } from "../protocol.ts";
import { policySnapshotOf } from "./workspace-bundle.ts";

export type Handlers<Names extends RunCallName> = {
  [Call in Names]: (input: InputOf<Call>) => AnswerTo<Call> | Promise<AnswerTo<Call>>;
};

type LeaseCall =
  | "wait"
  | "brief"
  | "parcel"
  | "start"
  | "read"
  | "setup"
  | "stored"
  | "ready"
  | "roundEnded"
  | "askAboutChecks"
  | "checked"
  | "change"
  | "save"
  | "finish";
export type LeaseCalls = Handlers<LeaseCall>;
export type HostCalls = Handlers<Exclude<RunCallName, LeaseCall>>;

/** Only the gateway knows when these have happened. */
const OWN_EVENTS: SessionEvent["type"][] = [
  "run.started",
  "run.parked",
  "run.resumed",
  "run.finished",
  "approval.requested",
  "approval.resolved",
];

/** The very host that a local run has, for a loop that is on a worker. */
export function hostCalls(services: Services, host: RunHost, run: RunContext & { runPolicy: RunPolicy }): HostCalls {
  const recorder = localRecorder(services, run, (request) => queueStep(services, run, request));
  const hostFor = (tool: string): RunHost => {
    if (run.runPolicy.permits(tool)) return host;
    throw new PalyraError("denied", `This routine does not have the tool ${tool}.`);
  };
  return {
    history: ({ after }) => host.history(after),
    append({ ordinal, event }) {
      if (OWN_EVENTS.includes(event.type)) throw new PalyraError("denied", `A worker cannot append ${event.type}.`);
      return host.append(ordinal, event);
    },
    stream: ({ deltas }) => host.stream(deltas),
    terms: () => policySnapshotOf(services, run.sessionId, run.runPolicy),
    file({ proposal, finding }) {
      const record = (): Promise<AnswerTo<"file">> => recorder.record(proposal, finding);
      // The worker's own questions take turns already, but a budget's question is asked from here.
      return finding.outcome === "ask" ? run.questions.run(record) : record();
    },
    overrule: ({ proposal, finding }) => recorder.recordDenial(proposal, finding),
    reserve: (reservation) => host.reserve(reservation),
    settle: (charge) => host.settle(charge),
    admitInputs: () => host.admitInputs(),
    closeInputs: () => host.closeInputs(),
    recall: ({ query, limit }) => host.recall(query, limit),
    remember: ({ text, scope }) => hostFor("remember").remember(text, scope),
    addressee: (wanted) => hostFor("send_message").addressee(wanted),
    sendMessage: ({ text, ...addressee }) => hostFor("send_message").sendMessage(addressee, text),
    nodes: () => hostFor("use_node").nodes(),
    invokeNode: (call) => hostFor("use_node").invokeNode(call),
  };
}
