import { existsSync } from "node:fs";
import { PalyraError } from "../../base/errors.ts";
import { replaceFile } from "../../base/whole-files.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { RunRecord } from "../../schema/records/session.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { findRun, lastFinishedRunId } from "../../services/sessions/runs/records.ts";
import { wholeJournal } from "../../services/sessions/whole-journal.ts";
import { type Case, FORMAT, isCaseFile, VERSION } from "./case-file.ts";
import { commandIn, type Replay } from "./replay.ts";
import { scrub } from "./scrub.ts";

/** `last` is the newest run that has ended. */
export function finishedRun(services: Services, typed: string): RunRecord {
  const { store } = services;
  recoverRuns(services);
  const id = typed.trim().toLowerCase() === "last" ? lastFinishedRunId(store) : typed;
  if (id === undefined) throw new PalyraError("not_found", "No run has ended yet.");
  const run = findRun(store, id);
  if (run.status === "running") throw new PalyraError("precondition", "That run is still going. Wait for it to end.");
  return run;
}

/** Returns how many likely secrets were masked, besides the keys that Palyra knows. */
export async function saveCase(
  services: Services,
  run: RunRecord,
  file: string,
  replay: (saved: Case) => Promise<Replay>,
): Promise<number> {
  if (existsSync(file) && !isCaseFile(file)) {
    throw new PalyraError("precondition", `${file} exists and is no case. Choose another name.`);
  }
  const journal = wholeJournal(services, run.session_id);
  const past = journal.slice(
    0,
    journal.findIndex(({ run_id }) => run_id === run.id),
  );
  const sinceReset = past.slice(past.findLastIndex(({ type }) => type === "session.reset") + 1);
  // Markers have had their effect, and name places in the journal.
  const before = effectiveEvents(sinceReset).filter(({ run_id }) => run_id !== null);
  const own = journal.filter(({ run_id }) => run_id === run.id);
  const { events: all, masked } = scrub(redactor(services)([...before, ...own]), services.env);

  const saved: Case = {
    format: FORMAT,
    version: VERSION,
    before: all.slice(0, before.length),
    events: all.slice(before.length),
    requests: [],
  };
  // The journal does not hold the requests, so a first replay works them out.
  if (!commandIn(saved)) saved.requests = (await replay(saved)).requests;
  replaceFile(file, `${JSON.stringify(saved, null, 2)}\n`, 0o600);
  return masked;
}
