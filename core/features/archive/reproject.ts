import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import type { TokenCounts } from "../../services/models/usage.ts";
import type { Postgres } from "./postgres.ts";
import type { Pricer } from "./prices.ts";
import { projectMessages, projectNewUsage } from "./project.ts";
import { toJsonb } from "./rows.ts";

const RUNS_PER_PAGE = 200;
const REQUESTS_PER_PAGE = 2000;

export const Reprojected = z.object({
  runs: z.int(),
  messages: z.int(),
  requests: z.int(),
  /** Of those requests whose price is known. */
  known_cost_usd_before: z.number(),
  known_cost_usd: z.number(),
  /** Those that this machine has no price for. Their requests have the cost that they were recorded with. */
  unpriced_models: z.array(z.string()),
});
export type Reprojected = z.infer<typeof Reprojected>;

type Request = TokenCounts & { run_id: string; request_id: string; model: string; at: Date };

/** A run whose session was deleted before it was archived has only requests. */
const runIdsWhere = (test: string, limit: number): string => `
  (SELECT id FROM palyra.runs WHERE ${test} ORDER BY id LIMIT ${limit}) UNION
  (SELECT DISTINCT id FROM (SELECT run_id AS id FROM palyra.requests) ids WHERE ${test} ORDER BY id LIMIT ${limit})
  ORDER BY id LIMIT ${limit}`;

/** Rebuilds the read tables from the archive alone. Each page is one transaction, so readers never see a gap. */
export async function reproject(postgres: Postgres, price: Pricer, typedRunId?: string): Promise<Reprojected> {
  const result: Reprojected = {
    runs: 0,
    messages: 0,
    requests: 0,
    known_cost_usd_before: 0,
    known_cost_usd: 0,
    unpriced_models: [],
  };
  const pages = typedRunId === undefined ? allRunIds(postgres) : [[await resolveRunId(postgres, typedRunId)]];
  for await (const runIds of pages) {
    await postgres.writing(async () => {
      result.runs += runIds.length;
      result.messages += await projectMessages(postgres, runIds);
      result.known_cost_usd_before += await knownCost(postgres, runIds);
      await postgres.run("DELETE FROM palyra.usage WHERE run_id = ANY ($1)", runIds);
      result.requests += await projectNewUsage(
        postgres,
        "SELECT * FROM palyra.requests WHERE run_id = ANY ($1)",
        runIds,
      );
      const unpriced = await reprice(postgres, price, runIds);
      result.unpriced_models = [...new Set([...result.unpriced_models, ...unpriced])].sort();
      result.known_cost_usd += await knownCost(postgres, runIds);
    });
  }
  const { known_cost_usd_before: before, known_cost_usd: after } = result;
  return { ...result, known_cost_usd_before: rounded(before), known_cost_usd: rounded(after) };
}

/** Returns the models that have no price. */
async function reprice(postgres: Postgres, price: Pricer, runIds: string[]): Promise<Set<string>> {
  const page = `SELECT run_id, request_id, model, at, input_tokens::float8, cache_read_tokens::float8,
      cache_write_tokens::float8, output_tokens::float8
    FROM palyra.requests WHERE run_id = ANY ($1) AND (run_id, request_id) > ($2, $3)
    ORDER BY run_id, request_id LIMIT ${REQUESTS_PER_PAGE}`;
  const update = `UPDATE palyra.usage SET cost_usd = priced.cost
    FROM jsonb_to_recordset($1) AS priced (run_id text, request_id text, cost numeric)
    WHERE (usage.run_id, usage.request_id) = (priced.run_id, priced.request_id) AND cost_usd IS DISTINCT FROM cost`;
  const unpriced = new Set<string>();
  for (let last: Request | undefined; ;) {
    const requests = await postgres.all<Request>(page, runIds, last?.run_id ?? "", last?.request_id ?? "");
    last = requests.at(-1);
    if (!last) return unpriced;
    const priced: object[] = [];
    for (const { run_id, request_id, model, at, ...tokens } of requests) {
      const cost = await price(model, tokens, at);
      if (cost === null) unpriced.add(model);
      else priced.push({ run_id, request_id, cost: rounded(Math.max(0, cost)) });
    }
    await postgres.run(update, toJsonb(priced));
  }
}

async function knownCost(postgres: Postgres, runIds: string[]): Promise<number> {
  const sql = "SELECT coalesce(sum(cost_usd), 0)::float8 AS cost FROM palyra.usage WHERE run_id = ANY ($1)";
  return (await postgres.one<{ cost: number }>(sql, runIds)).cost;
}

async function* allRunIds(postgres: Postgres): AsyncGenerator<string[]> {
  for (let last: string | undefined; ;) {
    const rows = await postgres.all<{ id: string }>(runIdsWhere("id > $1", RUNS_PER_PAGE), last ?? "");
    last = rows.at(-1)?.id;
    if (last === undefined) return;
    yield rows.map(({ id }) => id);
  }
}

async function resolveRunId(postgres: Postgres, typed: string): Promise<string> {
  const prefix = typed.trim().toLowerCase();
  const [first, second] = prefix
    ? await postgres.all<{ id: string }>(runIdsWhere("starts_with(id, $1)", 2), prefix)
    : [];
  if (!first) {
    throw new PalyraError(
      "not_found",
      `The archive has no run "${typed}". If it has just ended, run: palyra db archive`,
    );
  }
  if (second) throw new PalyraError("invalid", `More than one run starts with "${typed}". Give more of its id.`);
  return first.id;
}

function rounded(usd: number): number {
  return Number(usd.toFixed(9));
}
