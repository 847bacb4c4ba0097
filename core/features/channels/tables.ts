export const channelTables = `
CREATE TABLE channels (
  id TEXT PRIMARY KEY,
  settings TEXT NOT NULL,
  enabled INTEGER NOT NULL,
  -- A new one makes the gateway connect afresh.
  revision TEXT NOT NULL,
  -- How the gateway's connection stands.
  link TEXT,
  bookmark TEXT
) STRICT;

CREATE TABLE channel_rules (
  id TEXT PRIMARY KEY,
  channel TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
  sender TEXT,
  conversation TEXT,
  workspace TEXT,
  mode TEXT,
  model TEXT
) STRICT;

-- What was heard and what came of it. It is also the queue of messages to run, and tells a redelivery by its key.
CREATE TABLE channel_log (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  channel TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
  key TEXT NOT NULL,
  at TEXT NOT NULL,
  sender TEXT,
  sender_name TEXT,
  conversation TEXT,
  thread TEXT,
  outcome TEXT NOT NULL,
  reason TEXT NOT NULL,
  -- The message itself, only for as long as it is queued or running.
  heard TEXT,
  session_id TEXT,
  run_id TEXT,
  -- The event of the session that its run comes after.
  after_seq INTEGER,
  UNIQUE (channel, key)
) STRICT;
CREATE INDEX open_channel_messages ON channel_log (seq) WHERE heard IS NOT NULL;

-- The approvals that a chat shows as pending.
CREATE TABLE channel_questions (
  post_id TEXT PRIMARY KEY,
  approval_id TEXT NOT NULL,
  channel TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
  recipient TEXT NOT NULL,
  -- The user whose direct chat it is in, if it is in one.
  reader TEXT
) STRICT;

ALTER TABLE outbox ADD COLUMN channel TEXT;
ALTER TABLE outbox ADD COLUMN posted_at TEXT;
-- The platform's messages that hold a post, so far.
ALTER TABLE outbox ADD COLUMN progress TEXT;
CREATE INDEX outbox_by_channel ON outbox (channel, status) WHERE channel IS NOT NULL;
`;
