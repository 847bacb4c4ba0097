export const workspaceTables = `
CREATE TABLE contents (sha256 TEXT PRIMARY KEY, deflated INTEGER NOT NULL, data BLOB NOT NULL) STRICT;

CREATE TABLE patches (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  root TEXT NOT NULL,
  kind TEXT NOT NULL,
  title TEXT NOT NULL,
  session_id TEXT,
  run_id TEXT,
  status TEXT NOT NULL,
  owner TEXT,
  unflushed INTEGER NOT NULL DEFAULT 0,
  undoes TEXT NOT NULL DEFAULT '[]',
  notice TEXT,
  created_at TEXT NOT NULL,
  finished_at TEXT
) STRICT;
CREATE INDEX patches_by_root ON patches (root, seq);
CREATE INDEX patches_by_time ON patches (created_at);
CREATE INDEX patches_by_run ON patches (run_id);
CREATE INDEX unsettled_patches ON patches (seq) WHERE status = 'writing' OR unflushed;
CREATE INDEX patches_with_notices ON patches (seq) WHERE notice IS NOT NULL;

CREATE TABLE patch_files (
  patch_seq INTEGER NOT NULL REFERENCES patches ON DELETE CASCADE,
  path TEXT NOT NULL,
  moved_from TEXT,
  before_mode INTEGER,
  before_sha256 TEXT,
  after_mode INTEGER,
  after_sha256 TEXT,
  through_editor INTEGER NOT NULL,
  PRIMARY KEY (patch_seq, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX patch_files_by_path ON patch_files (path, patch_seq);

CREATE TABLE workspace_turns (id TEXT PRIMARY KEY, root TEXT NOT NULL, owner TEXT NOT NULL) STRICT;

CREATE TABLE snapshots (id INTEGER PRIMARY KEY AUTOINCREMENT, root TEXT NOT NULL UNIQUE, taken_at TEXT NOT NULL) STRICT;

CREATE TABLE snapshot_folders (
  snapshot_id INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
  name TEXT NOT NULL,
  entries TEXT NOT NULL,
  PRIMARY KEY (snapshot_id, name)
) STRICT;

CREATE TABLE open_checkpoints (
  id TEXT PRIMARY KEY,
  root TEXT NOT NULL,
  title TEXT NOT NULL,
  session_id TEXT,
  run_id TEXT,
  owner TEXT,
  started_at TEXT,
  running_until TEXT
) STRICT;

CREATE TABLE expiries (at TEXT NOT NULL) STRICT;
`;

export const attributionTables = `
ALTER TABLE patch_files ADD COLUMN attributed INTEGER;
ALTER TABLE patch_files ADD COLUMN is_partial INTEGER NOT NULL DEFAULT false;
ALTER TABLE patches ADD COLUMN sources TEXT NOT NULL DEFAULT '[]';
ALTER TABLE patches ADD COLUMN gaps TEXT NOT NULL DEFAULT '[]';
ALTER TABLE patches ADD COLUMN unchecked_since REAL;
ALTER TABLE patches ADD COLUMN partly_undone INTEGER NOT NULL DEFAULT false;
ALTER TABLE open_checkpoints ADD COLUMN evidence TEXT;

CREATE TABLE concurrent_writes (
  checkpoint_id TEXT NOT NULL REFERENCES open_checkpoints ON DELETE CASCADE,
  path TEXT NOT NULL,
  saved TEXT,
  replaced TEXT,
  PRIMARY KEY (checkpoint_id, path)
) STRICT;
`;

export const gitChangeTables = `
CREATE TABLE patch_git_changes (
  patch_seq INTEGER NOT NULL REFERENCES patches ON DELETE CASCADE,
  name TEXT NOT NULL,
  before TEXT,
  after TEXT,
  attributed INTEGER NOT NULL,
  PRIMARY KEY (patch_seq, name)
) STRICT, WITHOUT ROWID;
`;

export const patchOriginColumns = `
ALTER TABLE patches ADD COLUMN asked_in TEXT;
CREATE INDEX patches_by_origin ON patches (asked_in, seq) WHERE asked_in IS NOT NULL;
ALTER TABLE patches ADD COLUMN call_id TEXT;
ALTER TABLE patches ADD COLUMN call_result TEXT;
`;
