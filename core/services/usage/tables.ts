export const usageTables = `
-- One row for each attempt at a model request. It refers to no other table, so that it outlives its session.
CREATE TABLE ledger (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  run_id TEXT NOT NULL,
  request_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  routine_id TEXT,
  project TEXT NOT NULL,
  at TEXT NOT NULL,
  model TEXT NOT NULL,
  purpose TEXT NOT NULL,
  status TEXT NOT NULL,
  estimated INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  cache_read_tokens INTEGER NOT NULL,
  cache_write_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  cost_usd REAL,
  UNIQUE (run_id, request_id)
) STRICT;
CREATE INDEX ledger_by_time ON ledger (at);
CREATE INDEX ledger_by_session ON ledger (session_id, at);

CREATE TABLE budgets (
  name TEXT PRIMARY KEY COLLATE NOCASE,
  scope TEXT NOT NULL,
  target TEXT,
  metric TEXT NOT NULL,
  interval TEXT NOT NULL,
  soft REAL,
  hard REAL,
  action TEXT NOT NULL
) STRICT;
`;

/** For a request from a git worktree, the same folder in the main checkout. Budgets for either folder count it. */
export const ledgerColumns = "ALTER TABLE ledger ADD COLUMN main_folder TEXT;";
