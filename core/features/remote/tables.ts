export const remoteTables = `
CREATE TABLE gateway_tokens (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL UNIQUE COLLATE NOCASE,
  role TEXT NOT NULL,
  sha256 TEXT NOT NULL UNIQUE,
  created_at TEXT NOT NULL
) STRICT;

CREATE TABLE gateway_workspaces (
  id TEXT PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  -- The path with a final separator: what every project inside it starts with.
  prefix TEXT NOT NULL,
  created_at TEXT NOT NULL
) STRICT;

-- At most one row. It counts only while its owner lives.
CREATE TABLE gateway_listener (
  owner TEXT PRIMARY KEY,
  pid INTEGER NOT NULL,
  grpc_url TEXT NOT NULL,
  http_url TEXT NOT NULL,
  certificate_file TEXT,
  version TEXT NOT NULL,
  started_at TEXT NOT NULL,
  stopping INTEGER NOT NULL DEFAULT false
) STRICT;
`;
