import { randomUUID } from "node:crypto";
import * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { type Page, toPage } from "../../base/page.ts";
import { excerpt } from "../../base/text.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { approvalWithinReach } from "../../platform/remote-scope.ts";
import type { Services } from "../../platform/services.ts";
import { allOf, type Store } from "../../platform/store/store.ts";
import { messageToUser } from "../../schema/action.ts";
import { type Approval, type ApprovalAnswer, Decision, DecisionWord, SubjectType } from "../../schema/approval.ts";
import { FilePreview } from "../../schema/file-preview.ts";
import type { Wait } from "../../schema/wait.ts";
import { type Actor, appendAudit, type AuditEntry } from "../audit/log.ts";

/** The topic of `Store.changes` on which every request and answer is announced. */
export const INBOX = "approvals";
/** SQL for the ids of all approvals. Callers may add a WHERE clause. */
export const ALL_APPROVALS = "SELECT id FROM approvals";
/** SQL for the ids of the approvals that wait for an answer. Callers may add conditions. */
export const PENDING_APPROVALS = "SELECT id FROM approvals WHERE resolution IS NULL";

const QUESTION_LENGTH = 1000;
const AGENT: Actor = { principal: "agent", surface: "core" };
const STATUSES: Record<Decision, Approval["status"]> = {
  allow: "allowed",
  deny: "denied",
  expired: "expired",
  cancelled: "cancelled",
  interrupted: "interrupted",
};
const UNRESOLVED = { decision: null, scope: null, reason: null, principal: null, surface: null, keep: null };
const AuditedFile = FilePreview.omit({ hunks: true, texts: true });

const Time = z.iso.datetime({ offset: true }).transform((time) => new Date(time).toISOString());
export const Filters = z.object({
  pending: z.boolean().optional(),
  subject_type: SubjectType.optional(),
  /** Who decided. */
  principal: z.string().optional(),
  decision: DecisionWord.pipe(Decision).optional(),
  since: Time.optional(),
  until: Time.optional(),
});
export type Filters = z.output<typeof Filters>;

/** The part of an approval that never changes. */
export type Request = Omit<
  Approval,
  keyof ApprovalAnswer | "id" | "status" | "requested_at" | "expires_at" | "decided_at"
>;

interface Row extends Pick<Approval, "id" | "requested_at" | "expires_at" | "decided_at"> {
  seq: number;
  revision: number;
  request: string;
  resolution: string | null;
}

/** Stores a request for a person to answer. */
export function openApproval(services: Services, request: Request, waitMs: number | undefined): string {
  const { store, clock } = services;
  const id = randomUUID();
  const expiresAt = waitMs === undefined ? null : new Date(clock.now() + waitMs).toISOString();
  store.transaction(() => {
    const entry = { ...auditEntry(id, request), event: "approval.requested", reason: request.cause } as const;
    insert(services, id, request, { expiresAt, revision: appendAudit(services, AGENT, entry) });
  });
  store.changes.notify(INBOX);
  return id;
}

/** Records what the policy decided by itself. Only a call that is `listed` becomes an approval in the inbox. */
export function recordRuling(
  services: Services,
  request: Request,
  resolution: ApprovalAnswer,
  { listed, details }: { listed: boolean; details: object },
): void {
  const id = listed ? randomUUID() : null;
  services.store.transaction(() => {
    if (id) insert(services, id, request, { resolution });
    auditDecision(services, id, request, resolution, details);
  });
}

/** One conditional update, so the first answer wins wherever it comes from. Returns whether this one did. */
export function resolveApproval(services: Services, approval: Approval, resolution: ApprovalAnswer): boolean {
  const { store, clock } = services;
  const won = store.durably(() => {
    const sql = "UPDATE approvals SET resolution = ?, decided_at = ? WHERE id = ? AND resolution IS NULL";
    if (store.run(sql, JSON.stringify(resolution), timestamp(clock), approval.id) === 0) return false;
    const revision = auditDecision(services, approval.id, approval, resolution, { keep: resolution.keep });
    store.run("UPDATE approvals SET revision = ? WHERE id = ?", revision, approval.id);
    return true;
  });
  store.changes.notify(INBOX);
  return won;
}

/** Ends an approval that nobody decided, unless somebody just did. Returns how it ended. */
export function closeApproval(services: Services, id: string, decision: Decision, reason: string): ApprovalAnswer {
  const closing: ApprovalAnswer = { decision, scope: "once", reason, principal: "palyra", surface: "core", keep: null };
  resolveApproval(services, getApproval(services.store, id), closing);
  return readResolution(services.store, id) ?? closing;
}

export function closeApprovalsOf(services: Services, runId: string, reason: string): void {
  const sql = `${PENDING_APPROVALS} AND run_id = ?`;
  for (const { id } of services.store.all<Row>(sql, runId)) closeApproval(services, id, "interrupted", reason);
}

export function closeExpired(services: Services): void {
  const sql = `${PENDING_APPROVALS} AND expires_at <= ?`;
  for (const { id } of services.store.all<Row>(sql, timestamp(services.clock))) {
    closeApproval(services, id, "expired", "Nobody answered in time.");
  }
}

export function readResolution(store: Store, id: string): ApprovalAnswer | undefined {
  const row = store.get<Row>("SELECT resolution FROM approvals WHERE id = ?", id);
  return row?.resolution ? (JSON.parse(row.resolution) as ApprovalAnswer) : undefined;
}

/** What a parked run or execution says of an approval that it waits for. */
export function waitFor({ id, plan, summary, requested_at, expires_at }: Approval): Wait {
  const kind = plan.type === "question" ? "answer" : "approval";
  const reason = `It waits for an ${kind}: ${plan.type === "question" ? excerpt(messageToUser(plan) ?? "", QUESTION_LENGTH) : summary}`;
  return { kind, reason, since: requested_at, until: expires_at ?? undefined, approval_id: id };
}

/** Once its approval is decided or has expired, parked work needs only a scheduler. */
export function currentWait(store: Store, wait: Wait): Wait {
  const { since, approval_id } = wait;
  const answer = approval_id && readResolution(store, approval_id);
  if (!answer) return wait;
  const news = answer.decision === "expired" ? "Nobody answered in time." : "It has its answer.";
  return { kind: "restart", since, reason: `${news} It goes on at the next tick.` };
}

/** Those that a person was asked during the runs of a session, or after them, the oldest first. */
export function askedInSession(store: Store, sessionId: string): Approval[] {
  const sql = "SELECT * FROM approvals WHERE revision IS NOT NULL AND request ->> 'session_id' = ? ORDER BY seq";
  return store.all<Row>(sql, sessionId).map(decode);
}

export function findApproval(store: Store, id: string): Approval | undefined {
  const row = store.get<Row>("SELECT * FROM approvals WHERE id = ?", id);
  return row && decode(row);
}

export function getApproval(store: Store, id: string): Approval {
  const approval = findApproval(store, id);
  if (!approval) throw new PalyraError("not_found", `There is no approval "${id}".`);
  return approval;
}

export function getRequest(store: Store, id: string): Request {
  return JSON.parse((store.get("SELECT request FROM approvals WHERE id = ?", id) as Row).request) as Request;
}

/** The latest first. */
export function listApprovals(
  { store, caller }: OperationContext,
  query: Filters & { limit: number; after?: number },
): Page<Approval> {
  const { where, values } = allOf([
    ["seq < ?", query.after],
    ["subject_type = ?", query.subject_type],
    ["resolution ->> 'principal' = ?", query.principal],
    ["resolution ->> 'decision' = ?", query.decision],
    ["requested_at >= ?", query.since],
    ["requested_at < ?", query.until],
  ]);
  const pending = query.pending ? "resolution IS NULL" : "true";
  const sql = `SELECT * FROM approvals WHERE ${pending} AND ${where} AND ${approvalWithinReach(caller)}
    ORDER BY seq DESC LIMIT ?`;
  const rows = store.all<Row>(sql, ...values, query.limit + 1);
  const { items, next } = toPage(rows, query.limit, (row) => String(row.seq));
  return { items: items.map(decode), next };
}

/** The approvals that were asked or answered after `revision`, in that order. Without one, those that are pending. */
export function changedApprovals(
  { store, caller }: OperationContext,
  revision: number | undefined,
): { items: Approval[]; revision: number } {
  const latest = store.get<Row>("SELECT max(revision) AS revision FROM approvals WHERE revision IS NOT NULL");
  const select = `SELECT * FROM approvals WHERE ${approvalWithinReach(caller)}`;
  const until = latest?.revision ?? 0;
  if (revision === undefined) {
    const pending = store.all<Row>(`${select} AND resolution IS NULL ORDER BY seq`);
    return { items: pending.filter((row) => row.revision <= until).map(decode), revision: until };
  }
  const rows = store.all<Row>(`${select} AND revision > ? ORDER BY revision LIMIT 100`, revision);
  return { items: rows.map(decode), revision: rows.at(-1)?.revision ?? revision };
}

export function decidedApprovalIds(store: Store): string[] {
  return store.all<Row>("SELECT id FROM approvals WHERE resolution IS NOT NULL").map(({ id }) => id);
}

export function hasExpiredApproval(store: Store, runId: string): boolean {
  const sql = `SELECT 1 FROM approvals WHERE run_id = ? AND resolution ->> 'decision' = 'expired'
    AND request ->> 'queued' IS NULL`;
  return store.get(sql, runId) !== undefined;
}

function insert(
  { store, clock }: Services,
  id: string,
  request: Request,
  state: { expiresAt?: string | null; revision?: number; resolution?: ApprovalAnswer },
): void {
  const now = timestamp(clock);
  store.run(
    `INSERT INTO approvals (id, run_id, subject_type, requested_at, expires_at, decided_at, revision, resolution, request)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    id,
    request.run_id || null,
    request.subject_type,
    now,
    state.expiresAt ?? null,
    state.resolution ? now : null,
    state.revision ?? null,
    state.resolution ? JSON.stringify(state.resolution) : null,
    JSON.stringify(request),
  );
}

function auditDecision(
  services: Services,
  id: string | null,
  request: Request,
  resolution: ApprovalAnswer,
  details: object,
): number {
  const { decision, scope, reason } = resolution;
  const entry = auditEntry(id, request, details);
  return appendAudit(services, resolution, { ...entry, event: "approval.decided", decision, scope, reason });
}

/** An edit's hashes tie the record to the exact change, which its input alone does not. */
function auditEntry(approval_id: string | null, request: Request, details?: object): Omit<AuditEntry, "event"> {
  const { session_id, run_id, subject_type, summary, input, tool, cwd, plan } = request;
  const files = plan.type === "edit" ? plan.files.map((file) => AuditedFile.parse(file)) : undefined;
  return {
    approval_id,
    session_id: session_id || null,
    run_id: run_id || null,
    subject_type,
    subject: summary,
    input,
    details: { tool, cwd, files, ...details },
  };
}

function decode({ id, requested_at, expires_at, decided_at, ...row }: Row): Approval {
  const resolution = row.resolution ? (JSON.parse(row.resolution) as ApprovalAnswer) : undefined;
  const status = resolution ? STATUSES[resolution.decision] : "pending";
  const request = JSON.parse(row.request) as Request;
  return { id, status, ...request, requested_at, expires_at, decided_at, ...(resolution ?? UNRESOLVED) };
}

type DecidedPlan = Pick<Approval, "plan" | "decision" | "decided_at">;

/** The plans of the approvals that were decided since `since`, and of all those that belong to no run. */
export function decidedPlans(store: Store, since: string): DecidedPlan[] {
  const sql = `SELECT request ->> 'plan' AS plan, resolution ->> 'decision' AS decision, decided_at FROM approvals
    WHERE revision IS NOT NULL AND (run_id IS NULL OR decided_at >= ?)`;
  const rows = store.all<Omit<DecidedPlan, "plan"> & { plan: string }>(sql, since);
  return rows.map((row) => ({ ...row, plan: JSON.parse(row.plan) as Approval["plan"] }));
}

export const PAIRINGS = "SELECT id FROM approvals WHERE subject_type = 'device_pairing'";
export const PENDING = `${PENDING_APPROVALS} AND subject_type = 'device_pairing'`;

/** A request lives in the connection that brought it, so it ends with its gateway. */
export function interruptPairings(services: Services, ids = services.store.all<{ id: string }>(PENDING)): void {
  for (const { id } of ids) closeApproval(services, id, "interrupted", "The gateway stopped.");
}

export function closeOrphanedPairings(services: Services): void {
  const pending = services.store.all<{ id: string }>(PENDING);
  if (pending.length > 0 && !runningListener(services)) interruptPairings(services, pending);
}
