import { readFileSync, statSync } from "node:fs";
import * as z from "zod";
import { PalyraError, unlessItFails, validate } from "../../base/errors.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { JournalEvent } from "../../services/sessions/whole-journal.ts";

export const FORMAT = "palyra-case";
export const VERSION = 1;
const MAX_MIB = 256;

/** A request as the digests of its parts: the first `kept` of the request before, and then those `added`. */
export const RequestDigest = z.object({ kept: z.int().min(0), added: z.array(z.string()) });
export type RequestDigest = z.infer<typeof RequestDigest>;

const Header = z.looseObject({ format: z.literal(FORMAT), version: z.int().min(1) });

export const Case = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  /** The conversation that the run went on from. */
  before: z.array(JournalEvent),
  events: z
    .array(JournalEvent)
    .refine(
      (events) => events[0]?.type === "run.started" && events.at(-1)?.type === "run.finished",
      "expected one run, from run.started to run.finished",
    )
    .overwrite(withThreads),
  requests: z.array(RequestDigest),
});
export type Case = z.infer<typeof Case>;

/** In a run from before store format 6, a subagent's events are those between its start and its end. */
function withThreads(events: StoredEvent[]): StoredEvent[] {
  let thread: string | undefined;
  return events.map((event) => {
    if (event.type === "subagent.finished") thread = undefined;
    const marked = thread ? { ...event, thread } : event;
    if (event.type === "subagent.started" && !event.agent) thread = event.call_id;
    return marked;
  });
}

export function readCase(file: string): Case {
  const header = Header.safeParse(readJson(file)).data;
  if (!header) throw new PalyraError("invalid", `${file} is not a case. Make one with: palyra case save`);
  if (header.version > VERSION) {
    throw new PalyraError("unsupported", `${file} is a case of version ${header.version}. Update Palyra to run it.`);
  }
  return validate(Case, header, file);
}

export function isCaseFile(file: string): boolean {
  return unlessItFails(() => Header.safeParse(readJson(file)).success) ?? false;
}

function readJson(file: string): unknown {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new PalyraError("not_found", `There is no file ${file}.`);
  if (!stats.isFile() || stats.size > MAX_MIB * 1024 * 1024) {
    throw new PalyraError("invalid", `${file} must be a regular file of at most ${MAX_MIB} MiB.`);
  }
  const text = new TextDecoder().decode(readFileSync(file));
  try {
    return JSON.parse(text);
  } catch {
    throw new PalyraError("invalid", `${file} is not valid JSON, so it is no case, or only part of one.`);
  }
}
