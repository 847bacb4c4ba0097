import { authorize, currentRegime } from "../../approvals/authorize.ts";
import { type Clerk, Finding, type Planned } from "../../approvals/clerk.ts";
import { hostRules, type Venue } from "../../approvals/policy/judge.ts";
import { redactor } from "../../approvals/redact.ts";
import { PalyraError } from "../../errors.ts";
import type { RunHost } from "../../runs/host.ts";
import type { Services } from "../../services.ts";
import type { InputOf } from "../protocol.ts";
import { reachesOut } from "./effects.ts";
import type { Line } from "./line.ts";
import { maskedJournal } from "./masked-journal.ts";

export interface RemoteRun {
  venue: Omit<Venue, "chosenMode">;
  /** The clone's own folder, with its links resolved. */
  clone: string;
  signal: AbortSignal;
  /** Hears that nobody answered an approval. */
  onExpiry(): void;
}

/** The host of a run whose journal is its gateway's. What may wait for a person ends with the run's signal. */
export function remoteHost(own: Services, line: Line, run: RemoteRun): RunHost {
  const { signal } = run;
  let settings = own.settings();
  const services = { ...own, settings: () => settings };
  /** By call: the titles of those that were allowed to reach beyond the clone. */
  const effects = new Map<string, string>();
  const filing = (proposal: Planned, finding: Finding): InputOf<"file"> =>
    redactor(own)({ proposal, finding: Finding.parse(finding) });
  const clerk: Clerk = {
    async venue() {
      const { mode, approvals } = await line("terms", {});
      settings = { ...settings, approvals };
      return { ...run.venue, chosenMode: () => mode };
    },
    async file(proposal, finding) {
      const resolution = await line("file", filing(proposal, finding), signal);
      if (resolution?.decision === "expired") run.onExpiry();
      return resolution;
    },
    overrule: (proposal, finding) => line("overrule", filing(proposal, finding)),
  };
  const currentHostRules: RunHost["hostRules"] = async () => hostRules(services, await clerk.venue());
  let hasAllowedConnection = false;
  /** The latest command started with no host allowed. It is no effect, so a rule that is added later must not count. */
  let isOffline = false;

  return {
    history: (after) => line("history", { after }),
    ...maskedJournal(own, line, effects),
    regime: () => currentRegime(services, clerk),
    async hostRules() {
      const rules = await currentHostRules();
      return isOffline ? rules.filter(({ effect }) => effect === "deny") : rules;
    },
    async authorize(proposal) {
      const verdict = await authorize(services, clerk, proposal);
      if (!verdict.allowed) return verdict;
      const { action } = proposal;
      hasAllowedConnection ||= action.type === "connect";
      if (action.type === "command" && verdict.sandboxed && !verdict.read_only) {
        isOffline = !hasAllowedConnection && (await currentHostRules()).every(({ effect }) => effect === "deny");
      }
      const isSealed = isOffline && settings.sandbox.writable_paths.length === 0;
      if (reachesOut(action, verdict, run.clone, isSealed)) effects.set(proposal.call_id, proposal.title);
      return verdict;
    },
    reserve: (reservation) => line("reserve", reservation, signal),
    settle: (charge) => line("settle", charge),
    admitInputs: () => line("admitInputs", {}),
    closeInputs: () => line("closeInputs", {}),
    recall: (query, limit) => line("recall", { query, limit }, signal),
    remember: (text, scope) => line("remember", { text, scope }, signal),
    addressee: (wanted) => line("addressee", wanted, signal),
    sendMessage: (addressee, text) => line("sendMessage", { ...addressee, text }, signal),
    nodes: () => line("nodes", {}, signal),
    invokeNode: (call) => line("invokeNode", call, signal),
    routine: () => Promise.reject(new PalyraError("unsupported", "A routine cannot propose another.")),
  };
}
