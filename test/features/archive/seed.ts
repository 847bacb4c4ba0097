import { Engine } from "../../../core/app/engine.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { appendEvent } from "../../../core/services/sessions/journal.ts";
import { finishRun } from "../../../core/services/sessions/runs/finish.ts";
import { claimRun } from "../../../core/services/sessions/runs/ownership.ts";
import { createSession, getSession } from "../../../core/services/sessions/sessions.ts";
import { chargeEntry, openEntry } from "../../../core/services/usage/ledger.ts";
import { afterTest } from "../../support/cleanup.ts";

export const asked = (text) => ({ type: "user.message", prompt: [{ type: "text", text }] });
export const answered = (text) => ({ type: "assistant.message", parts: [{ channel: "text", text }], calls: [] });

const TOKENS = { input_tokens: 1000, cache_read_tokens: 0, cache_write_tokens: 0, output_tokens: 100 };

/** Writes runs straight into a user's store: more, larger and stranger ones than a scripted model could give in time. */
export function seeder({ env, project }) {
  const engine = new Engine(env, systemClock);
  afterTest(() => engine.close());
  const services = engine.services();
  const { store } = services;

  /** Each answer among `events` is a request that cost a cent. A null `status` leaves the run going. */
  function run(events = [asked("Hi."), answered("Hello.")], { sessionId, model = "seed/model", status = "done" } = {}) {
    return store.transaction(() => {
      sessionId ??= createSession(services, { cwd: project.root, mode: "ask" }).id;
      const ref = claimRun(services, getSession(store, sessionId));
      appendEvent(services, ref, { type: "run.started", model });
      for (const [index, event] of events.entries()) {
        appendEvent(services, ref, event);
        if (event.type !== "assistant.message") continue;
        const request = { request_id: `request-${index}`, tokens: TOKENS, cost_usd: 0.01 };
        openEntry(services, ref, { ...request, model, purpose: "reply" });
        chargeEntry(store, ref.runId, { ...request, status: "done", estimated: false });
      }
      if (status) finishRun(services, ref, { status });
      return ref;
    });
  }

  return { services, store, run };
}
