import { toFailure } from "../../base/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { ModelError } from "../models/model-error.ts";
import type { Embedder } from "./embedder.ts";
import { readNotes, type StoredNote } from "./notes.ts";
import { saveVectors } from "./vectors.ts";

const BATCH = 16;
/** An endpoint that refuses this many notes in a row refuses them all. */
const MAX_REFUSALS = 8;

/** Gives notes their vectors, and keeps those made before a failure. Returns a warning for each note that is refused. */
export async function embedNotes(store: Store, embedder: Embedder, seqs: number[]): Promise<string[]> {
  const warnings: string[] = [];
  let refusals = 0;

  async function embed(notes: StoredNote[]): Promise<void> {
    try {
      const vectors = await embedder.embed(notes.map(({ text }) => text));
      saveVectors(store, embedder.name, new Map(notes.map(({ seq }, index) => [seq, vectors[index] ?? []])));
      refusals = 0;
    } catch (error) {
      if (!mayBeOneNote(error) || refusals >= MAX_REFUSALS) throw error;
      if (notes.length > 1) for (const note of notes) await embed([note]);
      else refuse(notes[0]?.id ?? "", error);
    }
  }

  function refuse(id: string, error: ModelError): void {
    refusals++;
    warnings.push(`Note ${id.slice(0, 8)} has no vector: ${error.details.detail ?? toFailure(error).message}`);
  }

  for (let start = 0; start < seqs.length; start += BATCH) {
    const notes = readNotes(store, seqs.slice(start, start + BATCH));
    if (notes.length > 0) await embed(notes);
  }
  return warnings;
}

/** Servers report a text that is too long for the model in several ways, llama.cpp's among them as a 500. */
function mayBeOneNote(error: unknown): error is ModelError {
  if (!(error instanceof ModelError)) return false;
  return error.reason === "overflow" || /too (long|large)|exceeds|maximum/i.test(error.details.detail ?? "");
}
