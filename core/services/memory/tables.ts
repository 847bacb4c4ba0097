export const memoryTables = `
CREATE TABLE note_scopes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace TEXT NOT NULL UNIQUE,
  notes INTEGER NOT NULL
) STRICT;

CREATE TABLE notes (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  scope_id INTEGER NOT NULL,
  digest BLOB NOT NULL UNIQUE,
  file TEXT,
  session_id TEXT,
  created_at TEXT NOT NULL,
  terms TEXT NOT NULL,
  text TEXT NOT NULL
) STRICT;
CREATE INDEX notes_by_scope ON notes (scope_id, seq);

CREATE VIRTUAL TABLE note_index USING fts5 (
  terms, content = '', columnsize = 0, detail = none, tokenize = "ascii tokenchars ':+#'"
);
INSERT INTO note_index (note_index, rank) VALUES ('secure-delete', 1);

CREATE TABLE note_vectors (
  seq INTEGER PRIMARY KEY REFERENCES notes ON DELETE CASCADE,
  scope_id INTEGER NOT NULL,
  model TEXT NOT NULL,
  vector BLOB NOT NULL
) STRICT;
`;
