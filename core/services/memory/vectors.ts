import { setImmediate } from "node:timers/promises";
import type { Store } from "../../platform/store/store.ts";
import { scrubbing } from "./notes.ts";
import { idsOf, type Scope } from "./scopes.ts";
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

export function countVectors(store: Store, scopes: Scope[], model: string): number {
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
export async function similarities(store: Store, scopes: Scope[], model: string, query: number[]): Promise<Scores> {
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
