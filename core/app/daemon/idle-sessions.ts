import { isBusy } from "../../services/sessions/runs/ownership.ts";
import { sessionById } from "../../services/sessions/sessions.ts";
import type { Engine } from "../engine.ts";

/** Long enough for a client to reconnect, or for an editor to restart. */
const GRACE_MS = 60_000;

/** A gateway's client may disappear without notice, so a session counts as idle once nobody runs or watches it. */
export class IdleSessions {
  readonly #engine: Engine;
  #usedAt = new Map<string, number>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Ends their background commands and MCP servers. It sees who watches only when called, so call it often. */
  async endPrograms(): Promise<void> {
    const ids = [...(await this.#engine.sessionsWithPrograms())];
    const now = this.#engine.services().clock.now();
    this.#usedAt = new Map(ids.map((id) => [id, this.#lastUse(id, now)]));
    const idle = [...this.#usedAt].filter(([, usedAt]) => now - usedAt >= GRACE_MS);
    await Promise.all(idle.map(([id]) => this.#engine.endProgramsOf(id)));
  }

  #lastUse(id: string, now: number): number {
    const { store } = this.#engine.services();
    const session = sessionById(store, id);
    // Nobody can come back to a deleted one.
    if (!session) return -Infinity;
    if (isBusy(store, id) || store.changes.hasReaders(id)) return now;
    // A short run may have come and gone since the last look.
    return Math.max(this.#usedAt.get(id) ?? now, Date.parse(session.updated_at));
  }
}
