import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { KEY_MASK } from "../../platform/secrets/redact.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Verification, verifyChain } from "../../schema/records/audit-chain.ts";
import { chainLength } from "../audit/log.ts";
import { readRecords, type StoredRecord } from "../audit/records.ts";
import { decidedApprovalIds, findApproval } from "../inbox/inbox.ts";
import { hasRun } from "../sessions/runs/records.ts";

/** Checks the chain, and that the inbox says what the chain says. */
export async function verifyStore(store: Store): Promise<Verification> {
  // Read before the chain's length, so that a decision which is made meanwhile is not missed in the chain.
  const unrecorded = new Set(decidedApprovalIds(store));
  const chain_length = chainLength(store);
  let mismatch: string | undefined;

  async function* records(): AsyncGenerator<object> {
    for (let page = readRecords(store, 0, chain_length); page.length > 0;) {
      for (const record of page) {
        const { event, approval_id } = record.facts ?? {};
        // A request that was decided is compared once, with the record of its decision.
        if (approval_id && (event === "approval.decided" || !unrecorded.has(approval_id))) {
          unrecorded.delete(approval_id);
          mismatch ??= inboxMismatch(store, approval_id, record);
        }
        yield Object.assign({ chain_length }, record.facts, record.content, record.links);
      }
      await setImmediate();
      page = readRecords(store, page.at(-1)?.seq ?? chain_length, chain_length);
    }
  }

  const result = await verifyChain(records(), chain_length);
  const [forged] = unrecorded;
  const problem = mismatch ?? (forged && `Approval ${forged} has a decision that is not in the chain.`);
  return result.ok && problem ? { ...result, ok: false, problem } : result;
}

function inboxMismatch(store: Store, id: string, { seq, facts, content, links }: StoredRecord): string | undefined {
  if (!facts || !content) return undefined;
  const listed = findApproval(store, id);
  if (!listed) {
    // An approval goes only with its run, when their session is deleted.
    return hasRun(store, facts.run_id) ? `Approval ${id} was removed: record ${seq} is about it.` : undefined;
  }
  const isDecision = facts.event === "approval.decided";
  const inFacts = isDecision ? (["decision", "scope", "principal", "surface"] as const) : [];
  const sameFacts = [...inFacts, "subject_type" as const].every((name) => facts[name] === listed[name]);
  const sameContent =
    links.salt === null ||
    (isRecordOf(content.subject, listed.summary) &&
      isRecordOf(content.input, listed.input) &&
      isRecordOf(content.reason, isDecision ? listed.reason : listed.cause));
  return sameFacts && sameContent ? undefined : `Approval ${id} was edited: it differs from record ${seq}.`;
}

/** The inbox keeps a key that the audit has masked, and this process may not know it. */
function isRecordOf(audited: unknown, listed: unknown): boolean {
  return isDeepStrictEqual(audited, listed) || JSON.stringify(audited ?? null).includes(KEY_MASK);
}
