import type { Postgres } from "./postgres.ts";

const textOf = (parts: string, kind: string, separator: string): string => `(
  SELECT string_agg(part ->> 'text', '${separator}' ORDER BY place)
  FROM jsonb_array_elements(data -> '${parts}') WITH ORDINALITY AS parts (part, place) WHERE part ->> '${kind}' = 'text')`;

/**
 * The windows sort only small columns. Each event's text is fetched afterwards, by its key. `OFFSET 0` keeps that plan.
 * In a run that was archived before store format 6, a subagent's events are those between its start and its end.
 */
const MESSAGES = `
WITH outline AS (
  SELECT run_id, seq, type,
    has_thread OR sum(CASE WHEN type = 'subagent.started' AND NOT has_agent THEN 1 WHEN type = 'subagent.finished' THEN -1 ELSE 0 END)
      OVER (PARTITION BY run_id ORDER BY seq) > 0 AS subagent,
    max(name) OVER (PARTITION BY run_id, call_id) AS tool
  FROM (
    SELECT run_id, seq, type, data ->> 'call_id' AS call_id, data ->> 'name' AS name,
      data ? 'thread' AS has_thread, data ? 'agent' AS has_agent
    FROM palyra.events
    WHERE run_id = ANY ($1) AND type IN
      ('user.message', 'assistant.message', 'tool.proposed', 'tool.finished', 'subagent.started', 'subagent.finished')
    OFFSET 0
  ) steps
)
INSERT INTO palyra.messages (run_id, seq, session_id, at, role, subagent, tool, status, text)
SELECT run_id, seq, (SELECT session_id FROM palyra.runs WHERE id = run_id), at, split_part(type, '.', 1), subagent, tool,
  status, coalesce(text, '')
FROM outline, LATERAL (
  SELECT at, coalesce(data ->> 'status', data ->> 'incomplete') AS status,
    CASE type
      WHEN 'user.message' THEN ${textOf("prompt", "type", "\n")}
      WHEN 'assistant.message' THEN ${textOf("parts", "channel", "")}
      ELSE data ->> 'output'
    END AS text
  FROM palyra.events WHERE run_id = outline.run_id AND seq = outline.seq
  OFFSET 0
) said
WHERE type IN ('user.message', 'tool.finished')
  OR (type = 'assistant.message' AND text <> '' AND status IS DISTINCT FROM 'discarded')`;

export const REQUEST_COLUMNS = `run_id, request_id, session_id, host, binding, project, routine_id, routine, at, model, purpose, status,
  estimated, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, recorded_cost_usd`;

/** Rebuilds these runs' messages from their archived events. Returns how many there are. */
export async function projectMessages(postgres: Postgres, runIds: string[]): Promise<number> {
  await postgres.run("DELETE FROM palyra.messages WHERE run_id = ANY ($1)", runIds);
  return postgres.run(MESSAGES, runIds);
}

/** Adds the usage of the archived requests that the SQL `requests` gives, at the cost that each was recorded with. */
export function projectNewUsage(postgres: Postgres, requests: string, value: unknown): Promise<number> {
  return postgres.run(
    `WITH given AS (${requests})
      INSERT INTO palyra.usage (${REQUEST_COLUMNS}, cost_usd) SELECT ${REQUEST_COLUMNS}, recorded_cost_usd FROM given`,
    value,
  );
}
