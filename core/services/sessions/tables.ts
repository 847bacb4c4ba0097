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

/**
 * Lets several items be open at once. Until now a subagent's events were those between its start and its end, and a
 * session had one stream. Dropping `deltas` also stops an older Palyra that still has the store open from adding events.
 */
export const threadTables = `
UPDATE events SET data = json_set(data, '$.thread', subagent.call_id)
FROM (
  SELECT run_id, seq AS first, data ->> 'call_id' AS call_id,
    (SELECT min(seq) FROM events WHERE run_id = started.run_id AND seq > started.seq AND type = 'subagent.finished') AS last
  FROM events AS started WHERE type = 'subagent.started' AND json_valid(data) AND data ->> 'agent' IS NULL
) AS subagent
WHERE events.run_id = subagent.run_id AND seq > first AND (seq < last OR last IS NULL) AND json_valid(data);

CREATE TABLE stream_deltas (
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  stream TEXT NOT NULL,
  start INTEGER NOT NULL,
  after_seq INTEGER NOT NULL,
  run_id TEXT NOT NULL,
  data TEXT NOT NULL,
  PRIMARY KEY (session_id, stream, start)
) STRICT;
CREATE INDEX open_streams ON stream_deltas (session_id, stream) WHERE start = 0;

INSERT INTO stream_deltas
SELECT session_id, coalesce(data ->> 'call_id', thread, ''), start, after_seq, run_id, json_patch(data, json_object('thread', thread))
FROM (
  SELECT *, (SELECT data ->> 'thread' FROM events WHERE seq = after_seq AND json_valid(data)) AS thread
  FROM deltas WHERE json_valid(data)
);
DROP TABLE deltas;
`;
