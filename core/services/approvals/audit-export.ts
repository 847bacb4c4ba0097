import type { Page } from "../../base/page.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { sessionWithinReach } from "../../platform/remote-scope.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Store } from "../../platform/store/store.ts";
import { type ExportedRecord, factsDigest } from "../../schema/records/audit-chain.ts";
import { chainLength, type Facts } from "../audit/log.ts";
import { NO_CONTENT, readRecords } from "../audit/records.ts";
import { type Filters, findApproval } from "../inbox/inbox.ts";

/** A page of the chain. The cursor holds the chain's length at the first page, so that a busy store still ends. */
export function exportRecords(
  context: OperationContext,
  { after, ...filters }: Filters & { after?: string },
): Page<ExportedRecord> {
  const { store } = context;
  const [from = 0, chain_length = chainLength(store)] = after?.split("_").map(Number) ?? [];
  const redact = redactor(context);
  const stored = readRecords(store, from, chain_length);
  const items = stored.map(({ seq, facts, content, links }): ExportedRecord => {
    const { prev_hash, hash } = links;
    if (facts && !(passes(store, facts, filters) && isWithinReach(context, facts)))
      return { seq, digest: factsDigest(facts), prev_hash, hash, chain_length };
    // A key that was not known when the record was made. Changed text would not verify, so all of it is withheld.
    // So is the text of a damaged record from a remote caller, since nothing tells which folder it is about.
    const mayShow = redact(content) === content && (facts !== undefined || !context.caller.remote);
    const shown = mayShow ? { ...content, salt: links.salt } : { ...NO_CONTENT, salt: null };
    return { seq, content_digest: "", ...facts, ...shown, prev_hash, hash, chain_length };
  });
  const last = stored.at(-1)?.seq ?? chain_length;
  return { items, next: last < chain_length ? `${last}_${chain_length}` : null };
}

function isWithinReach({ store, caller }: OperationContext, { session_id }: Facts): boolean {
  const sql = `SELECT 1 FROM (SELECT ? AS session_id) WHERE ${sessionWithinReach(caller)}`;
  return store.get(sql, session_id) !== undefined;
}

function passes(
  store: Store,
  facts: Facts,
  { pending, subject_type, principal, decision, since, until }: Filters,
): boolean {
  return (
    (subject_type === undefined || facts.subject_type === subject_type) &&
    (principal === undefined || facts.principal === principal) &&
    (decision === undefined || facts.decision === decision) &&
    (since === undefined || facts.at >= since) &&
    (until === undefined || facts.at < until) &&
    (!pending || findApproval(store, facts.approval_id ?? "")?.status === "pending")
  );
}
