import { count, excerpt } from "../../base/text.ts";
import type { Prompt } from "../../schema/events.ts";
import type { Note } from "../../schema/note.ts";
import { NOTES_HEADING, quoteNote } from "../../services/memory/quote.ts";
import type { Run } from "../loop/run.ts";

const MAX_NOTES = 20;
const SHOWN_LENGTH = 100;
/** On the low side, so that the budget holds for code and for other scripts than Latin. */
const BYTES_PER_TOKEN = 3;

/** Adds the notes that bear on `prompts` to the message that the model has yet to read, and shows the user which. */
export async function injectNotes({ host, log, settings: { memory } }: Run, prompts: Prompt[]): Promise<void> {
  const typed = prompts.flat().flatMap((part) => (part.type === "text" ? part.text : []));
  const { items, warnings } = await host.recall(typed.join("\n"), MAX_NOTES);
  const history = await log.history();
  for (const text of warnings) {
    const isKnown = history.some((event) => event.type === "notice" && event.text === text);
    if (!isKnown) await log.append({ type: "notice", level: "warning", text });
  }

  const relevant = items.filter(({ score }) => score >= memory.inject_min_score);
  const isTold = (note: Note): boolean =>
    history.some((event) => event.type === "context" && event.text.includes(quoteNote(note)));
  const notes = withinBudget(relevant, memory.inject_max_tokens).filter((note) => !isTold(note));
  if (notes.length === 0) return;

  const shown = notes.map(({ id, scope, text }) => `${id.slice(0, 8)} (${scope}): ${excerpt(text, SHOWN_LENGTH)}`);
  const text = [`Recalled ${count(notes.length, "note")} from memory:`, ...shown].join("\n");
  // The user first, so that no crash can leave the model told of something that they were not.
  await log.append({ type: "notice", level: "info", text });
  await log.append({ type: "context", text: [NOTES_HEADING, ...notes.map(quoteNote)].join("\n") });
}

/** A note goes whole or not at all: half of one may say the opposite. */
function withinBudget(notes: Note[], tokens: number): Note[] {
  let bytes = tokens * BYTES_PER_TOKEN - NOTES_HEADING.length;
  const fitting: Note[] = [];
  for (const note of notes) {
    const size = Buffer.byteLength(quoteNote(note)) + 1;
    if (size > bytes) continue;
    bytes -= size;
    fitting.push(note);
  }
  return fitting;
}
