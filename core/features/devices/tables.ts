export const deviceTables = `
CREATE TABLE devices (
  -- That of the approval that let it in.
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL COLLATE NOCASE,
  fingerprint TEXT NOT NULL,
  certificate_expires_at TEXT NOT NULL,
  -- Issued by a rotation. Both certificates count until the node has shown that it has this one.
  next_fingerprint TEXT,
  -- An actor, as JSON, for as long as a rotation is owed.
  rotation_asked_by TEXT,
  paired_at TEXT NOT NULL,
  paired_by TEXT NOT NULL,
  revoked_at TEXT,
  -- Its live connection, and the gateway that holds it. They count only while that owner lives.
  connection TEXT,
  owner TEXT,
  last_seen_at TEXT,
  address TEXT NOT NULL,
  platform TEXT,
  version TEXT,
  capabilities TEXT NOT NULL DEFAULT '[]'
) STRICT;
CREATE UNIQUE INDEX devices_by_name ON devices (name) WHERE revoked_at IS NULL;

-- A code outlasts its use, so that a node can be told why it no longer works.
CREATE TABLE pairing_codes (
  id TEXT PRIMARY KEY,
  sha256 TEXT NOT NULL UNIQUE,
  expires_at TEXT NOT NULL,
  used_at TEXT,
  wrong_guesses INTEGER NOT NULL DEFAULT 0
) STRICT;

-- A row lasts as long as its owner waits for it. Deleting it cancels the call.
CREATE TABLE node_calls (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  device_id TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
  owner TEXT NOT NULL,
  capability TEXT NOT NULL,
  -- The connection that it was sent on. Null while it is pending.
  connection TEXT,
  outcome TEXT,
  input TEXT NOT NULL
) STRICT;

-- One row. The port outlasts its owner, since paired nodes come back to it.
CREATE TABLE node_listener (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  owner TEXT NOT NULL,
  host TEXT,
  port INTEGER,
  fingerprint TEXT,
  -- Why the owner could not listen.
  problem TEXT
) STRICT;
`;
