import type { ApprovalRequest } from "../../core/schema/approval.ts";
import type { Update } from "../../core/schema/events.ts";
import type { Peers } from "./peers.ts";
import { askPermission } from "./permission.ts";
import type { SessionMapper } from "./updates.ts";

/** A gateway's run may have lost the client that started it. This lets another one answer, steer and stop it. */
export class GatewayRun {
  readonly #sessionId: string;
  readonly #peers: Peers;
  #last: Update | undefined;
  #request: ApprovalRequest | undefined;
  #question: AbortController | undefined;

  constructor(sessionId: string, peers: Peers) {
    this.#sessionId = sessionId;
    this.#peers = peers;
  }

  /** Undefined while nothing runs. */
  get id(): string | undefined {
    return this.#last?.type === "run.finished" ? undefined : (this.#last?.run_id ?? undefined);
  }

  follow(update: Update): void {
    this.#last = update;
    if (update.type === "approval.requested") this.#request = update;
    if (update.type !== "approval.resolved") return;
    this.#request = undefined;
    this.withdraw();
  }

  /** Asks the client, if the run waits for an approval. Palyra's extension has an inbox of its own for those. */
  ask(mapper: SessionMapper): void {
    const request = this.#request;
    if (!request || this.#question) return;
    const toolCall = mapper.card(request.call_id);
    if (!toolCall || this.#peers.capabilities._meta?.palyra) return;
    const { signal: withdrawn } = (this.#question = new AbortController());
    // The approval stays open if this fails, and any other surface can still answer it.
    askPermission(this.#peers, { sessionId: this.#sessionId, request, toolCall, withdrawn }).catch(reportToStderr);
  }

  cancel(): void {
    if (this.id) this.#peers.gateway.cancel(this.id).catch(reportToStderr);
  }

  withdraw(): void {
    this.#question?.abort();
    this.#question = undefined;
  }
}

function reportToStderr(error: unknown): void {
  process.stderr.write(`palyra: ${String(error)}\n`);
}
