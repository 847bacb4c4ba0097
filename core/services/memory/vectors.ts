import { setImmediate } from "node:timers/promises";
import { toFailure } from "../../base/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { ModelError } from "../models/model-error.ts";
import type { Embedder } from "./embedder.ts";
import { idsOf, type MemoryScope, readNotes, scrubbing, type StoredNote } from "./notes.ts";
import type { Scores } from "./word-search.ts";

const PAGE = 1000;
const IN_SCOPES = "scope_id IN (SELECT value FROM json_each(?))";

/** A note's vector counts only for the model that made it. */
export function saveVectors(store: Store, model: string, vectors: Map<number, number[]>): void {
  const sql = `INSERT OR REPLACE INTO note_vectors (seq, scope_id, model, vector)
    SELECT seq, scope_id, ?, ? FROM notes WHERE seq = ?`;
  scrubbing(store, () => {
    for (const [seq, vector] of vectors) store.run(sql, model, toBytes(vector), seq);
  });
}

export function countVectors(store: Store, scopes: MemoryScope[], model: string): number {
  const sql = `SELECT count(*) AS count FROM note_vectors WHERE ${IN_SCOPES} AND model = ?`;
  return store.get<{ count: number }>(sql, idsOf(scopes), model)?.count ?? 0;
}

/** Those of `seqs` that have no vector of `model`, or one of another size than it now makes. */
export function lackingVectors(store: Store, seqs: number[], model: string, size?: number): number[] {
  const sql = `SELECT value AS seq FROM json_each(?) WHERE NOT EXISTS
    (SELECT 1 FROM note_vectors WHERE seq = value AND model = ? AND coalesce(length(vector) = ?, true))`;
  return store.all<{ seq: number }>(sql, JSON.stringify(seqs), model, size ?? null).map(({ seq }) => seq);
}

/** The cosine between `query` and each vector that can be compared with it. */
export async function similarities(
  store: Store,
  scopes: MemoryScope[],
  model: string,
  query: number[],
): Promise<Scores> {
  const sql = `SELECT seq, vector FROM note_vectors
    WHERE seq > ? AND ${IN_SCOPES} AND model = ? AND length(vector) = ? ORDER BY seq LIMIT ${PAGE}`;
  const wanted = signed(toBytes(query));
  const scores: Scores = new Map();
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: { seq: number; vector: Uint8Array }[] = store.all(sql, after, idsOf(scopes), model, query.length);
    for (const { seq, vector } of page) scores.set(seq, cosine(wanted, signed(vector)));
    after = page[PAGE - 1]?.seq;
    // Other sessions of this process go on streaming.
    await setImmediate();
  }
  return scores;
}

/** A byte for each dimension: a quarter of the size, and a cosine moves by about 0.001. */
function toBytes(vector: number[]): Uint8Array {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), Number.MIN_VALUE);
  return Uint8Array.from(vector, (value) => Math.round((value / largest) * 127));
}

function signed(bytes: Uint8Array): Int8Array {
  return new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length);
}

function cosine(a: Int8Array, b: Int8Array): number {
  let product = 0;
  let squaresOfA = 0;
  let squaresOfB = 0;
  for (let index = 0; index < a.length; index++) {
    const x = a[index] ?? 0;
    const y = b[index] ?? 0;
    product += x * y;
    squaresOfA += x * x;
    squaresOfB += y * y;
  }
  return product / Math.sqrt(squaresOfA * squaresOfB) || 0;
}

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
