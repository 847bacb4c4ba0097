export const runTables = `
CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  owner TEXT NOT NULL,
  status TEXT NOT NULL,
  mode TEXT NOT NULL,
  started_at TEXT NOT NULL,
  finished_at TEXT
) STRICT;
CREATE UNIQUE INDEX one_live_run ON runs (session_id) WHERE status = 'running';
CREATE INDEX runs_by_session ON runs (session_id, started_at);
CREATE INDEX runs_by_time ON runs (started_at, id);

CREATE TABLE run_inputs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  type TEXT NOT NULL,
  data TEXT
) STRICT;
`;

export const runOriginColumns = `
-- Part of a conversation that was copied from another session. It can be rewound to, but it never ran here.
ALTER TABLE runs ADD COLUMN is_copy INTEGER NOT NULL DEFAULT false;
ALTER TABLE runs ADD COLUMN scripted INTEGER NOT NULL DEFAULT false;
`;

export const parkedRunColumns = `
-- If its owner dies, it is parked and not ended.
ALTER TABLE runs ADD COLUMN can_park INTEGER NOT NULL DEFAULT false;
`;
