export const approvalTables = `
CREATE TABLE approvals (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  run_id TEXT REFERENCES runs ON DELETE CASCADE,
  subject_type TEXT NOT NULL,
  requested_at TEXT NOT NULL,
  expires_at TEXT,
  decided_at TEXT,
  -- The audit record of its last change, for watchers. Null if nobody was asked.
  revision INTEGER,
  resolution TEXT,
  request TEXT NOT NULL
) STRICT;
CREATE INDEX pending_approvals ON approvals (seq) WHERE resolution IS NULL;
CREATE INDEX approvals_by_revision ON approvals (revision) WHERE revision IS NOT NULL;
CREATE INDEX approvals_by_run ON approvals (run_id);

CREATE TABLE rules (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  effect TEXT NOT NULL,
  kind TEXT NOT NULL,
  pattern TEXT NOT NULL,
  scope TEXT NOT NULL,
  session_id TEXT REFERENCES sessions ON DELETE CASCADE,
  expires_at TEXT,
  created_at TEXT NOT NULL,
  principal TEXT NOT NULL
) STRICT;
CREATE INDEX rules_by_project ON rules (project, seq);

-- It refers to no other table, so that deleting a session leaves it whole.
CREATE TABLE audit (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  facts TEXT NOT NULL,
  prev_hash TEXT NOT NULL,
  hash TEXT NOT NULL,
  salt TEXT,
  content TEXT
) STRICT;

CREATE TABLE trust (
  project TEXT PRIMARY KEY,
  sha256 TEXT NOT NULL
) STRICT;
`;

export const approvalIndexes = `
CREATE INDEX asked_by_session ON approvals (request ->> 'session_id', seq) WHERE revision IS NOT NULL;
-- Whoever watches the inbox looks for these each second, however many approvals are pending.
CREATE INDEX expiring_approvals ON approvals (expires_at) WHERE resolution IS NULL;
CREATE INDEX pending_approvals_by_type ON approvals (subject_type) WHERE resolution IS NULL;
`;
