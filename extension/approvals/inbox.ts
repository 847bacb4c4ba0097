import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { RequestPermissionRequest } from "@agentclientprotocol/sdk";
import type { PermissionMeta } from "../../bridge/acp/palyra-methods.ts";
import type { Approval } from "../../core/schema/approval.ts";
import { choicesFor } from "../../core/schema/choices.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import type { ApprovalCard } from "../protocol.ts";
import { type Mark, Marks } from "../review/marks.ts";

const RETRY_MS = 1000;

/** An approval that nobody has answered. */
export interface Waiting {
  approval: Approval;
  /** Empty unless it is an edit. */
  files: FilePreview[];
  marks: Marks;
  /** Whether a run of this window asks. */
  isOwn: boolean;
  /** The name of the routine that asks, if one does. */
  routine: string | undefined;
  card: ApprovalCard;
}

interface InboxEvents {
  /** It is new, or its marks or its card have changed. */
  changed: [Waiting];
  /** A run of this window asks. */
  asked: [Waiting];
  ended: [Waiting];
}

/** What waits in every Palyra process on this machine. Each surface draws from here, so all of them clear together. */
export class Inbox extends EventEmitter<InboxEvents> {
  readonly #waiting = new Map<string, Waiting>();
  /** Approvals whose permission request came ahead of them. */
  readonly #early = new Set<string>();
  #connection: Connection | undefined;

  all(): Waiting[] {
    return [...this.#waiting.values()];
  }

  get(id: string): Waiting | undefined {
    return this.#waiting.get(id);
  }

  /** Follows the store for as long as the connection lasts. */
  async watch(connection: Connection, log: (line: string) => void): Promise<void> {
    this.#connection = connection;
    connection.lost.addEventListener("abort", () => {
      for (const { approval } of this.all()) this.#end(approval);
    });
    let after: string | undefined;
    while (!connection.lost.aborted) {
      try {
        const { items, next } = await connection.call("approvals.watch", { after });
        after = next;
        for (const approval of items) {
          const routine = approval.status === "pending" ? await routineOf(connection, approval) : undefined;
          if (!connection.lost.aborted) this.#note(approval, routine);
        }
      } catch (error) {
        if (connection.lost.aborted) return;
        log(`Approvals could not be read: ${failureOf(error).message}`);
        await sleep(RETRY_MS);
      }
    }
  }

  /** The agent's request marks an approval as this window's. */
  ask(request: RequestPermissionRequest): void {
    this.#claim((request._meta as { palyra: PermissionMeta }).palyra.approval_id);
  }

  /** `partId` is a file's or a hunk's. */
  mark(id: string, partId: string, mark: Mark | undefined): void {
    const waiting = this.#waiting.get(id);
    if (!waiting) return;
    waiting.marks.set(partId, mark);
    this.emit("changed", waiting);
  }

  /** An allow keeps what is not marked as rejected, and denies if that is nothing. */
  async answer(id: string, choice: string, reason?: string): Promise<void> {
    const waiting = this.#waiting.get(id);
    const chosen = waiting && choicesFor(waiting.approval.offers).find((offered) => offered.id === choice);
    if (!chosen) return;
    const { decision, scope } = chosen;
    const keep = decision === "allow" ? waiting.marks.kept() : undefined;
    if (keep?.length === 0) return this.answer(id, "reject-once", reason);
    const decided = await this.#connection?.call("approvals.decide", { id, decision, scope, reason, keep });
    if (decided) this.#end(decided);
  }

  #claim(id: string): void {
    const waiting = this.#waiting.get(id);
    if (!waiting) return void this.#early.add(id);
    const own = { ...waiting, isOwn: true };
    this.#waiting.set(id, own);
    this.emit("changed", own);
    this.emit("asked", own);
  }

  #note(approval: Approval, routine: string | undefined): void {
    const wasAsked = this.#early.delete(approval.id);
    if (approval.status !== "pending") return this.#end(approval);
    if (this.#waiting.has(approval.id)) return;

    const files = approval.plan.type === "edit" ? approval.plan.files : [];
    const waiting = { approval, files, marks: new Marks(files), isOwn: false, routine, card: cardOf(approval) };
    this.#waiting.set(approval.id, waiting);
    if (wasAsked) this.#claim(approval.id);
    else this.emit("changed", waiting);
  }

  #end(approval: Approval): void {
    const waiting = this.#waiting.get(approval.id);
    if (!waiting) return;
    this.#waiting.delete(approval.id);
    this.emit("ended", { ...waiting, approval, marks: Marks.keeping(waiting.files, approval.keep) });
  }
}

/** A routine's session is labelled with its name. An approval is worth showing even where that cannot be read. */
async function routineOf(connection: Connection, { session_id }: Approval): Promise<string | undefined> {
  if (!session_id) return undefined;
  const session = await connection.call("sessions.show", { id: session_id }).catch(() => undefined);
  return session?.routine_id ? (session.label ?? session.routine_id) : undefined;
}

function cardOf({ id, cause, offers, plan }: Approval): ApprovalCard {
  const choices = choicesFor(offers)
    .filter(({ scope }) => scope !== "once")
    .map((choice) => ({ id: choice.id, label: choice.label, allows: choice.decision === "allow" }));
  const isUnsure = plan.type === "edit" && Boolean(plan.doubt);
  return {
    id,
    reason: cause,
    choices,
    ...(plan.type === "routine" && { isRoutine: true }),
    ...(isUnsure && { isUnsure }),
  };
}
