import { existsSync } from "node:fs";
import { PalyraError } from "../../base/errors.ts";
import { isCredentialName, TOKEN_FORMATS } from "../../base/masking/variables.ts";
import { replaceFile } from "../../base/whole-files.ts";
import { KEY_MASK, redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { StoredEvent } from "../../schema/events.ts";
import type { RunRecord } from "../../schema/records/session.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { findRun, lastFinishedRunId } from "../../services/sessions/runs/records.ts";
import { wholeJournal } from "../../services/sessions/whole-journal.ts";
import { type Case, FORMAT, isCaseFile, VERSION } from "./case-file.ts";
import { commandIn, type Replay } from "./replay.ts";

/** `last` is the newest run that has ended. */
export function finishedRun(services: Services, typed: string): RunRecord {
  const { store } = services;
  recoverRuns(services);
  const id = typed.trim().toLowerCase() === "last" ? lastFinishedRunId(store) : typed;
  if (id === undefined) throw new PalyraError("not_found", "No run has ended yet.");
  const run = findRun(store, id);
  if (run.finished_at === null) throw new PalyraError("precondition", "That run is still going. Wait for it to end.");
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

const MIN_SECRET_LENGTH = 8;
/** One transparent pixel. */
const BLANK_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

/** Each finds a secret by its look, as its last group. No secret holds a quote or a backslash, so JSON stays JSON. */
const LOOKS = [
  ...TOKEN_FORMATS,
  /:\/\/[^\s/:@"\\]{0,256}:([^\s/@"\\]{1,256})@/g,
  /\b(?:Bearer|Basic) ((?=[\w.~+/-]{0,64}\d)[\w.~+/=-]+)/g,
  /(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD)=([^\s"'\\$<({][^\s"'\\]*)/g,
  /(?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d)["']? ?[:=] ?["']([^\s"'\\$<{][^\s"'\\]*)["']/gi,
  /(?:(?:api|access|secret)[_-]?key|token|secret|passw(?:or)?d) ?[:=] ?((?=[\w+/-]{0,64}\d)[\w+/=-]+)(?![\w+/=.(-])/gi,
];
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]|-(?!----))*)/g;

/** What the loop goes by. None of it is free text. */
const STRUCTURAL = new Set(["type", "status", "channel", "level", "kind", "incomplete", "limit", "at", "run_id"]);

/**
 * The events without what looks like a secret, and without what cannot be searched for one: images, and the
 * provider's own copy of a reply. A secret that is found once is masked wherever it stands, so a call's
 * arguments still match its input.
 */
function scrub(events: StoredEvent[], env: NodeJS.ProcessEnv): { events: StoredEvent[]; masked: number } {
  const found = new Set(Object.entries(env).flatMap(([name, value = ""]) => (isCredentialName(name) ? value : [])));
  const json = JSON.stringify(events.map(withoutCopies), (_, value: unknown) => {
    if (typeof value === "string") for (const secret of secretsIn(value)) found.add(secret);
    return isImage(value) ? { ...value, mime_type: "image/png", data: BLANK_PNG } : value;
  });

  const secrets = [...found].filter((secret) => secret.length >= MIN_SECRET_LENGTH && !/["\\\n]/.test(secret));
  const escaped = secrets.sort((a, b) => b.length - a.length).map((secret) => secret.replace(/\W/g, "\\$&"));
  const anySecret = new RegExp(escaped.join("|") || "(?!)", "g");
  const masked = new Set<string>();
  const mask = (secret: string): string => (masked.add(secret), KEY_MASK);
  const scrubbed = JSON.parse(json, (name, value: unknown) =>
    typeof value === "string" && !STRUCTURAL.has(name) ? value.replace(anySecret, mask) : value,
  ) as StoredEvent[];
  return { events: scrubbed, masked: masked.size };
}

function withoutCopies(event: StoredEvent): StoredEvent {
  if (event.type === "assistant.message") return { ...event, native: undefined };
  return event.type === "tool.finished" ? { ...event, streamed: undefined } : event;
}

function isImage(value: unknown): value is object {
  return typeof value === "object" && value !== null && "mime_type" in value && "data" in value;
}

function secretsIn(text: string): string[] {
  const keyLines = [...text.matchAll(PRIVATE_KEY)].flatMap(([, body = ""]) => body.match(/[\w+/=]{16,}/g) ?? []);
  return [...keyLines, ...LOOKS.flatMap((look) => [...text.matchAll(look)].map(([, secret = ""]) => secret))];
}
