import { unlessItFails } from "../../base/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Content, Facts } from "./log.ts";

const RECORDS_PER_READ = 500;
/** One record may hold a patch of many megabytes, so a read also ends once it holds this much. */
const BYTES_PER_READ = 4 * 1024 * 1024;

export const NO_CONTENT = { subject: null, input: null, reason: null, details: null };

export interface StoredRecord {
  seq: number;
  /** Undefined where the stored text is no longer JSON. */
  facts: Facts | undefined;
  content: Content | typeof NO_CONTENT | undefined;
  links: { salt: string | null; prev_hash: string; hash: string };
}

type Row = StoredRecord["links"] & { seq: number; facts: string; content: string | null };

/** The next few records that follow `after`, up to `last`. */
export function readRecords(store: Store, after: number, last: number): StoredRecord[] {
  const sql = "SELECT seq, facts, content, salt, prev_hash, hash FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq";
  return store.all<Row>(sql, after, endOfRead(store, after, last)).map(({ seq, facts, content, ...links }) => ({
    seq,
    links,
    facts: parsed<Facts>(facts),
    content: content === null ? NO_CONTENT : parsed<Content>(content),
  }));
}

function endOfRead(store: Store, after: number, last: number): number {
  const sql = `SELECT max(seq) AS seq FROM (
    SELECT seq, total(bytes) OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier FROM (
      SELECT seq, octet_length(content) AS bytes FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?
    )) WHERE earlier < ?`;
  return store.get<{ seq: number | null }>(sql, after, last, RECORDS_PER_READ, BYTES_PER_READ)?.seq ?? after;
}

function parsed<Value>(json: string): Value | undefined {
  return unlessItFails(() => JSON.parse(json) as Value);
}
