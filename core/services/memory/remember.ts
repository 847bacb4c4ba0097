import { PalyraError, toFailure } from "../../base/errors.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import { cleanText, MAX_NOTE_LENGTH, type Remembered } from "../../schema/note.ts";
import { embedderAt } from "./embedder.ts";
import { addNotes, eraseNotes, type Origin, readNotes, scopesIn, seqsIn, withoutSeq } from "./notes.ts";
import { embedNotes, lackingVectors } from "./vectors.ts";

/** Stores `given` as one note or several. A file's passages replace those that it had before. */
export async function remember(
  services: Services,
  origin: Origin,
  given: string,
  signal?: AbortSignal,
): Promise<Remembered> {
  const { store } = services;
  const { file } = origin;
  // A note outlives its session, and is sent to whichever model a later one uses.
  const text = redactor(services)(cleanText(given));
  if (!text) throw new PalyraError("invalid", `There is nothing to remember: ${file ?? "the text"} is empty.`);

  const earlier = file === undefined ? [] : seqsIn(store, scopesIn(store, origin), { file });
  const isOneNote = file === undefined && text.length <= MAX_NOTE_LENGTH;
  const { seqs, added } = addNotes(services, origin, isOneNote ? [text] : passagesOf(text));
  const current = new Set(seqs);
  const stale = earlier.filter((seq) => !current.has(seq));
  const warnings = [...(await eraseNotes(services, stale)), ...(await addVectors(services, origin, seqs, signal))];
  return { items: readNotes(store, seqs).map(withoutSeq), added, removed: stale.length, warnings };
}

/** The notes are stored by now, so a failure is only a warning. */
async function addVectors(
  services: Services,
  { cwd }: Origin,
  seqs: number[],
  signal?: AbortSignal,
): Promise<string[]> {
  const { store } = services;
  try {
    const embedder = embedderAt(services, cwd, signal);
    return embedder ? await embedNotes(store, embedder, lackingVectors(store, seqs, embedder.name)) : [];
  } catch (error) {
    return [`Stored for full-text search only, until palyra memory reindex. ${toFailure(error).message}`];
  }
}

/** Where a long text is best cut, in falling order. */
const BREAKS = ["\n\n", "\n", ". ", "。", " "];
/** A heading that follows another at once stays with it. */
const BEFORE_HEADING = /\n\n(?=#{1,6} )(?<!^#{1,6} .{0,200}\n\n)/m;

/** Cuts a text into notes: at each Markdown heading, and wherever a section is too long for one. */
export function passagesOf(text: string): string[] {
  return text
    .replace(/\n{3,}/g, "\n\n")
    .split(BEFORE_HEADING)
    .flatMap(cutToLength)
    .map((passage) => passage.trim())
    .filter((passage) => passage !== "");
}

function cutToLength(section: string): string[] {
  const passages: string[] = [];
  let rest = section;
  while (rest.length > MAX_NOTE_LENGTH) {
    const end = lastBreakIn(rest.slice(0, MAX_NOTE_LENGTH));
    passages.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...passages, rest];
}

function lastBreakIn(start: string): number {
  const mark = BREAKS.find((candidate) => start.lastIndexOf(candidate) > start.length / 3);
  if (mark) return start.lastIndexOf(mark) + mark.length;
  return start.isWellFormed() ? start.length : start.length - 1;
}
