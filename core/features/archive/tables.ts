export const archiveTables = `
-- At most one row, from when the store is first archived. What the archive holds is never recorded here.
CREATE TABLE archive_link (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  -- Without the password.
  address TEXT NOT NULL,
  -- The gateway that archives. It and its problem count only while it lives.
  owner TEXT,
  problem TEXT,
  failing_since TEXT
) STRICT;
`;
