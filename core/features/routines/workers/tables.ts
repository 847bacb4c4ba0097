export const workerTables = `
-- The id of its job in the queue, for as long as it waits there. Each offer has a new one.
ALTER TABLE executions ADD COLUMN ticket TEXT;
CREATE UNIQUE INDEX executions_by_ticket ON executions (ticket) WHERE ticket IS NOT NULL;
CREATE INDEX offered_executions ON executions (routine_id) WHERE ticket IS NOT NULL;
CREATE INDEX unoffered_executions ON executions (start_at)
  WHERE status IN ('pending', 'delayed') AND NOT queued AND ticket IS NULL;

-- Each time that a worker has taken an execution.
CREATE TABLE worker_claims (
  ticket TEXT PRIMARY KEY,
  execution_id TEXT NOT NULL REFERENCES executions (id) ON DELETE CASCADE,
  worker_id TEXT NOT NULL,
  worker_name TEXT NOT NULL,
  max_retries INTEGER NOT NULL,
  -- Until its run has come to an end of its own, or the execution has been taken back.
  open INTEGER NOT NULL DEFAULT true,
  run_id TEXT UNIQUE,
  -- The first call that it started which may have changed something outside its clone.
  effect TEXT,
  -- Why it is not retried, until somebody requeues it.
  quarantine TEXT
) STRICT;
CREATE INDEX claims_by_execution ON worker_claims (execution_id);
CREATE INDEX open_claims ON worker_claims (worker_id) WHERE open;
CREATE INDEX quarantined_claims ON worker_claims (run_id) WHERE quarantine IS NOT NULL;

CREATE TABLE workers (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  principal TEXT NOT NULL,
  version TEXT NOT NULL,
  capacity INTEGER NOT NULL,
  draining INTEGER NOT NULL,
  seen_at TEXT NOT NULL
) STRICT;

ALTER TABLE gateway_listener ADD COLUMN queue TEXT;
`;

export const workerResumeTables = `
-- On the gateway: a Progress, as JSON.
CREATE TABLE worker_progress (
  execution_id TEXT PRIMARY KEY REFERENCES executions (id) ON DELETE CASCADE,
  data TEXT NOT NULL
) STRICT;
-- On a worker: its clones. One has no owner while its run is parked, and no layout until it is ready.
CREATE TABLE worker_clones (
  id TEXT PRIMARY KEY,
  execution_id TEXT NOT NULL,
  owner TEXT,
  layout TEXT,
  temporary_folder TEXT NOT NULL
) STRICT;
`;
