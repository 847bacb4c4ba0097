import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Prompt, RunRef } from "../../../schema/events.ts";
import { appendEvent } from "../journal.ts";

// Only a run's owner appends its events. What others want of the run is a row here, which the owner consumes.

export function sendSteering(store: Store, runId: string, prompt: Prompt): void {
  const send = (): boolean =>
    !hasInput(store, runId, "closed") && sendInput(store, runId, "steer", JSON.stringify(prompt));
  if (store.transaction(send)) return;
  const message = "That run has ended, or will not ask the model again. Send the message as a new prompt after it.";
  throw new PalyraError("precondition", message);
}

/** Has `sendSteering` refuse from now on, unless a message is waiting. The run can still be cancelled. */
export function closeSteering(store: Store, runId: string): void {
  store.transaction(() => {
    if (hasInput(store, runId, "steer") || hasInput(store, runId, "closed")) return;
    store.run("INSERT INTO run_inputs (run_id, type) VALUES (?, 'closed')", runId);
  });
}

export function sendCancel(store: Store, runId: string): void {
  sendInput(store, runId, "cancel", null);
}

export function hasInput(store: Store, runId: string, type: "steer" | "cancel" | "closed"): boolean {
  return store.get("SELECT 1 FROM run_inputs WHERE run_id = ? AND type = ?", runId, type) !== undefined;
}

export function admitSteering(services: Services, run: RunRef): void {
  const { store } = services;
  if (!hasInput(store, run.runId, "steer")) return;
  store.transaction(() => {
    const sql = "SELECT id, data FROM run_inputs WHERE run_id = ? AND type = 'steer' ORDER BY id";
    for (const { id, data } of store.all<{ id: number; data: string }>(sql, run.runId)) {
      appendEvent(services, run, { type: "user.message", prompt: JSON.parse(data) as Prompt });
      store.run("DELETE FROM run_inputs WHERE id = ?", id);
    }
  });
}

export function discardInputs(store: Store, runId: string): void {
  store.run("DELETE FROM run_inputs WHERE run_id = ?", runId);
}

function sendInput(store: Store, runId: string, type: "steer" | "cancel", data: string | null): boolean {
  const sql =
    "INSERT INTO run_inputs (run_id, type, data) SELECT id, ?, ? FROM runs WHERE id = ? AND status IN ('running', 'waiting')";
  const sent = store.run(sql, type, data, runId) > 0;
  store.changes.notify(runId);
  return sent;
}
