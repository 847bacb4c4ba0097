import { randomBytes } from "node:crypto";
import { timestamp } from "../../base/clock.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Decision, Scope, SubjectType } from "../../schema/approval.ts";
import { contentDigest, factsDigest, linkHash, NO_HASH } from "../../schema/records/audit-chain.ts";

export interface Actor {
  principal: string;
  surface: string;
}

/** What a record says in the open. It holds no text from a model or a prompt, so none ever has to be erased. */
export interface Facts extends Actor {
  seq: number;
  at: string;
  event:
    | "approval.requested"
    | "approval.decided"
    | "rule.added"
    | "rule.revoked"
    | "mode.set"
    | "budget.set"
    | "budget.deleted"
    | "channel.saved"
    | "channel.removed"
    | "device.paired"
    | "device.rotated"
    | "device.revoked"
    | "device.removed"
    | "node.invoked"
    | "routine.saved"
    | "task.started"
    | "routine.deleted"
    | "patch.checked"
    | "landing.checked"
    | "trust.granted"
    | "trust.revoked"
    | "token.created"
    | "token.revoked"
    | "workspace.added"
    | "workspace.removed";
  approval_id: string | null;
  session_id: string | null;
  run_id: string | null;
  subject_type: SubjectType | null;
  decision: Decision | null;
  scope: Scope | null;
  content_digest: string;
}

/** The chain holds only a salted digest of this, so that it can be withheld or erased. */
export interface Content {
  subject: string;
  input: unknown;
  reason: string | null;
  details: object | null;
}

export type AuditEntry = Pick<Facts & Content, "event" | "subject" | "input"> &
  Partial<Omit<Facts, keyof Actor | "seq" | "at" | "content_digest"> & Content>;

/** Returns the record's number. Call it in the transaction that does what it records. */
export function appendAudit(services: Services, { principal, surface }: Actor, entry: AuditEntry): number {
  const { store, clock } = services;
  const { event, subject, input = null, reason = null, details = null, ...given } = entry;
  // Now, so that the digest is of the text that an export shows, and because the exporter may not know this key.
  const content = redactor(services)<Content>({ subject, input, reason, details });
  const salt = randomBytes(16).toString("hex");
  return store.transaction(() => {
    const seq = chainLength(store) + 1;
    const previous = store.get<{ hash: string }>("SELECT hash FROM audit ORDER BY seq DESC LIMIT 1")?.hash ?? NO_HASH;
    const facts: Facts = {
      seq,
      at: timestamp(clock),
      event,
      approval_id: given.approval_id ?? null,
      session_id: given.session_id ?? null,
      run_id: given.run_id ?? null,
      subject_type: given.subject_type ?? null,
      principal,
      surface,
      decision: given.decision ?? null,
      scope: given.scope ?? null,
      content_digest: contentDigest(salt, content),
    };
    const hash = linkHash(previous, factsDigest(facts));
    const sql = "INSERT INTO audit (seq, facts, prev_hash, hash, salt, content) VALUES (?, ?, ?, ?, ?, ?)";
    store.run(sql, seq, JSON.stringify(facts), previous, hash, salt, JSON.stringify(content));
    return seq;
  });
}

/** How many records were ever added. SQLite keeps this count when rows are deleted, which shows a cut end. */
export function chainLength(store: Store): number {
  const counted = store.get<{ seq: number }>("SELECT seq FROM sqlite_sequence WHERE name = 'audit'");
  const last = store.get<{ seq: number }>("SELECT seq FROM audit ORDER BY seq DESC LIMIT 1");
  return Math.max(counted?.seq ?? 0, last?.seq ?? 0);
}
