import type { Migration } from "../../platform/store/migrate.ts";

/** What is copied. All else can be rebuilt from these. */
const copied = `
CREATE TABLE palyra.sessions (
  id text PRIMARY KEY,
  host text NOT NULL,
  binding text,
  project text NOT NULL,
  routine_id text,
  routine text,
  key text,
  label text,
  title text,
  created_at timestamptz NOT NULL
);

CREATE TABLE palyra.runs (
  id text PRIMARY KEY,
  session_id text NOT NULL REFERENCES palyra.sessions ON DELETE CASCADE,
  status text NOT NULL,
  mode text NOT NULL,
  started_at timestamptz NOT NULL,
  finished_at timestamptz NOT NULL
);
CREATE INDEX ON palyra.runs (session_id);
CREATE INDEX ON palyra.runs (started_at);

CREATE TABLE palyra.events (
  run_id text REFERENCES palyra.runs ON DELETE CASCADE,
  seq bigint,
  at timestamptz NOT NULL,
  type text NOT NULL,
  data jsonb NOT NULL,
  PRIMARY KEY (run_id, seq)
);

-- The ledger. As in the store, it outlives its session.
CREATE TABLE palyra.requests (
  run_id text,
  request_id text,
  session_id text NOT NULL,
  host text NOT NULL,
  binding text,
  project text NOT NULL,
  routine_id text,
  routine text,
  at timestamptz NOT NULL,
  model text NOT NULL,
  purpose text NOT NULL,
  status text NOT NULL,
  estimated boolean NOT NULL,
  input_tokens bigint NOT NULL,
  cache_read_tokens bigint NOT NULL,
  cache_write_tokens bigint NOT NULL,
  output_tokens bigint NOT NULL,
  recorded_cost_usd numeric,
  PRIMARY KEY (run_id, request_id)
);
`;

const projected = `
CREATE TABLE palyra.messages (
  run_id text REFERENCES palyra.runs ON DELETE CASCADE,
  seq bigint,
  session_id text NOT NULL,
  at timestamptz NOT NULL,
  role text NOT NULL,
  subagent boolean NOT NULL,
  tool text,
  status text,
  text text NOT NULL,
  PRIMARY KEY (run_id, seq)
);
CREATE INDEX ON palyra.messages (session_id, seq);

CREATE TABLE palyra.usage (
  LIKE palyra.requests,
  cost_usd numeric,
  PRIMARY KEY (run_id, request_id),
  FOREIGN KEY (run_id, request_id) REFERENCES palyra.requests ON DELETE CASCADE
);
CREATE INDEX ON palyra.usage (session_id);
CREATE INDEX ON palyra.usage (at);

CREATE VIEW palyra.conversations AS
SELECT sessions.*, ran.*, used.*
FROM palyra.sessions,
  LATERAL (SELECT count(*) AS runs, max(finished_at) AS finished_at FROM palyra.runs WHERE session_id = sessions.id) ran,
  LATERAL (
    SELECT coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
      coalesce(sum(cost_usd), 0) AS known_cost_usd, count(*) - count(cost_usd) AS unpriced_requests
    FROM palyra.usage WHERE session_id = sessions.id
  ) used;

CREATE VIEW palyra.costs AS
SELECT (at AT TIME ZONE 'UTC')::date AS day, host, binding, project, routine_id, routine, model,
  count(*) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
  coalesce(sum(cost_usd), 0) AS known_cost_usd, count(*) - count(cost_usd) AS unpriced_requests
FROM palyra.usage
GROUP BY day, host, binding, project, routine_id, routine, model;
`;

/** The schema's version is the length of this list. A released entry never changes: append one that only adds. */
export const archiveMigrations: Migration[] = [{ sql: copied + projected }];
