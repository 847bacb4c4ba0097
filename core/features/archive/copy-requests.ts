import { allOf, type Store } from "../../platform/store/store.ts";
import type { Postgres } from "./postgres.ts";
import { projectNewUsage, REQUEST_COLUMNS } from "./project.ts";
import { insertInto, originOf, toJsonb } from "./rows.ts";

const REQUESTS_PER_PAGE = 1000;

interface RequestKey {
  seq: number;
  run_id: string;
  request_id: string;
}

const REQUESTS = `SELECT run_id, request_id, session_id, ledger.project, routine_id, routines.name AS routine, at, model,
    purpose, status, estimated, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens,
    round(cost_usd, 9) AS recorded_cost_usd
  FROM ledger LEFT JOIN routines ON routines.id = routine_id WHERE ledger.seq IN (SELECT value FROM json_each(?))`;

/**
 * Copies the ledger's settled entries, which never change. Events alone would miss summaries, failed attempts and the
 * requests of sessions that were deleted. Returns how many were new.
 */
export async function copyRequests(store: Store, postgres: Postgres, runIds?: string[]): Promise<number> {
  let copied = 0;
  for await (const seqs of pendingRequests(store, postgres, runIds)) {
    const origin = originOf(store);
    const rows = store.all<object>(REQUESTS, JSON.stringify(seqs)).map((row) => ({ ...row, ...origin }));
    const insert = `${insertInto("requests", REQUEST_COLUMNS)} ON CONFLICT DO NOTHING RETURNING *`;
    copied += await postgres.writing(() => projectNewUsage(postgres, insert, toJsonb(rows)));
  }
  return copied;
}

/** The places in the ledger of the requests that the archive lacks, a page at a time. */
export async function* pendingRequests(store: Store, postgres: Postgres, runIds?: string[]): AsyncGenerator<number[]> {
  const { where, values } = allOf([["run_id IN (SELECT value FROM json_each(?))", runIds && JSON.stringify(runIds)]]);
  const settled = `SELECT seq, run_id, request_id FROM ledger WHERE ${where} AND seq > ? AND status <> 'running'
    AND run_id NOT IN (SELECT id FROM runs WHERE status IN ('running', 'waiting')) ORDER BY seq LIMIT ${REQUESTS_PER_PAGE}`;
  const lacking = `SELECT seq FROM jsonb_to_recordset($1) AS own (seq float8, run_id text, request_id text)
    WHERE NOT EXISTS (SELECT FROM palyra.requests WHERE run_id = own.run_id AND request_id = own.request_id)`;
  for (let last: RequestKey | undefined; ;) {
    const keys = store.all<RequestKey>(settled, ...values, last?.seq ?? 0);
    last = keys.at(-1);
    if (!last) return;
    const rows = await postgres.all<{ seq: number }>(lacking, toJsonb(keys));
    if (rows.length > 0) yield rows.map(({ seq }) => seq);
  }
}
