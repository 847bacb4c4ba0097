export const sessionTables = `
CREATE TABLE sessions (
  id TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  cwd TEXT NOT NULL,
  additional_directories TEXT NOT NULL DEFAULT '[]',
  client_prompt TEXT,
  key TEXT,
  label TEXT,
  title TEXT,
  mode TEXT NOT NULL,
  model TEXT,
  reasoning_effort TEXT,
  created_at TEXT NOT NULL,
  updated_at TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX sessions_by_key ON sessions (key, project) WHERE key IS NOT NULL;
CREATE INDEX sessions_by_project ON sessions (project, updated_at, id);
CREATE INDEX sessions_by_time ON sessions (updated_at, id);

CREATE TABLE events (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  run_id TEXT,
  ordinal INTEGER,
  type TEXT NOT NULL,
  at TEXT NOT NULL,
  data TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_session ON events (session_id, seq, type);
CREATE UNIQUE INDEX events_by_run ON events (run_id, ordinal);

CREATE VIRTUAL TABLE said USING fts5 (text, tokenize = 'trigram remove_diacritics 1');

CREATE TABLE deltas (
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  start INTEGER NOT NULL,
  after_seq INTEGER NOT NULL,
  run_id TEXT NOT NULL,
  data TEXT NOT NULL,
  PRIMARY KEY (session_id, start)
) STRICT;
`;
