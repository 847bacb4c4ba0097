export const routineTables = `
-- A deleted routine keeps its row, so that its executions can still be reviewed and delivered.
CREATE TABLE routines (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE COLLATE NOCASE,
  project TEXT NOT NULL,
  name TEXT NOT NULL COLLATE NOCASE,
  definition TEXT NOT NULL,
  enabled INTEGER NOT NULL,
  paused_reason TEXT,
  failures_in_a_row INTEGER NOT NULL DEFAULT 0,
  secret_version INTEGER NOT NULL DEFAULT 1,
  owner TEXT NOT NULL,
  created_at TEXT NOT NULL,
  updated_at TEXT NOT NULL,
  deleted_at TEXT
) STRICT;
CREATE UNIQUE INDEX routines_by_name ON routines (name, project) WHERE deleted_at IS NULL;

-- Only an enabled routine has rows here.
CREATE TABLE triggers (
  routine_id TEXT NOT NULL REFERENCES routines (id),
  key TEXT NOT NULL,
  type TEXT NOT NULL,
  -- A schedule, or how far polling has got.
  state TEXT,
  -- Its next slot, or its next poll.
  next_at TEXT,
  problem TEXT,
  PRIMARY KEY (routine_id, key)
) STRICT;
CREATE INDEX triggers_by_type ON triggers (type, next_at);

CREATE TABLE system_events (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  project TEXT NOT NULL,
  event TEXT NOT NULL
) STRICT;

CREATE TABLE executions (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  routine_id TEXT NOT NULL REFERENCES routines (id),
  status TEXT NOT NULL,
  reason TEXT,
  dedupe_key TEXT,
  -- The routines whose executions led to this one.
  chain TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  by_hand INTEGER NOT NULL,
  due_at TEXT NOT NULL,
  start_at TEXT NOT NULL,
  -- It waits for the routine's running execution to end.
  queued INTEGER NOT NULL DEFAULT false,
  owner TEXT,
  -- Asks the owner to end it, and says why.
  stop TEXT,
  started_at TEXT,
  finished_at TEXT,
  workspace TEXT NOT NULL,
  clone TEXT,
  cwd TEXT,
  base_commit TEXT,
  session_id TEXT REFERENCES sessions ON DELETE SET NULL,
  run_id TEXT,
  noteworthy INTEGER,
  patch_status TEXT,
  patch_id TEXT,
  notes TEXT NOT NULL DEFAULT '[]',
  summary TEXT,
  setup TEXT,
  event TEXT NOT NULL,
  UNIQUE (routine_id, dedupe_key)
) STRICT;
CREATE INDEX executions_by_routine ON executions (routine_id, seq);
CREATE INDEX executions_by_status ON executions (routine_id, status, started_at);
CREATE INDEX executions_by_session ON executions (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX waiting_executions ON executions (start_at) WHERE status IN ('pending', 'delayed') AND NOT queued;
CREATE INDEX running_executions ON executions (routine_id) WHERE status = 'running';
CREATE INDEX executions_with_clones ON executions (routine_id, seq) WHERE clone IS NOT NULL;
CREATE INDEX executions_to_review ON executions (routine_id, seq) WHERE patch_status = 'waiting';

-- Whole contents, so that a patch outlives its clone and can be merged three ways.
CREATE TABLE execution_files (
  execution_id TEXT NOT NULL REFERENCES executions (id) ON DELETE CASCADE,
  path TEXT NOT NULL,
  before_mode INTEGER,
  after_mode INTEGER,
  before BLOB,
  after BLOB,
  PRIMARY KEY (execution_id, path)
) STRICT;

CREATE TABLE execution_actions (
  execution_id TEXT NOT NULL REFERENCES executions (id) ON DELETE CASCADE,
  position INTEGER NOT NULL,
  type TEXT NOT NULL,
  status TEXT NOT NULL,
  detail TEXT,
  url TEXT,
  at TEXT NOT NULL,
  PRIMARY KEY (execution_id, position)
) STRICT;
CREATE INDEX execution_actions_by_time ON execution_actions (type, at);

CREATE TABLE outbox (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  execution_id TEXT REFERENCES executions (id) ON DELETE CASCADE,
  status TEXT NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  next_at TEXT,
  error TEXT,
  destination TEXT NOT NULL,
  message TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_time ON outbox (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX outbox_by_execution ON outbox (execution_id);

ALTER TABLE sessions ADD COLUMN routine_id TEXT;
CREATE INDEX chats_by_project ON sessions (project, updated_at, id) WHERE routine_id IS NULL;
CREATE INDEX chats_by_time ON sessions (updated_at, id) WHERE routine_id IS NULL;
CREATE INDEX ledger_by_routine ON ledger (routine_id, at) WHERE routine_id IS NOT NULL;
`;

export const eventQueueColumns = `
-- It failed because the model gave no answer, and its event is still to be run again.
ALTER TABLE executions ADD COLUMN awaits_model INTEGER NOT NULL DEFAULT false;
CREATE INDEX executions_awaiting_model ON executions (routine_id) WHERE awaits_model;
CREATE INDEX queued_executions ON executions (routine_id, start_at, seq, by_hand) WHERE queued;
-- Why it ignored the latest event that only its writer kept from running.
ALTER TABLE triggers ADD COLUMN ignored TEXT;
`;

export const taskColumns = `
-- The row holds the prompt and settings of one attempt at a task, and no list of routines shows it.
ALTER TABLE routines ADD COLUMN is_task INTEGER NOT NULL DEFAULT false;
-- The same for all attempts at one task.
ALTER TABLE executions ADD COLUMN task_id TEXT;
CREATE INDEX executions_by_task ON executions (task_id, seq) WHERE task_id IS NOT NULL;
-- What its clones are made from, as JSON.
ALTER TABLE executions ADD COLUMN base TEXT;
ALTER TABLE executions ADD COLUMN verification TEXT;
-- What the user has said for its next round.
ALTER TABLE executions ADD COLUMN feedback TEXT;
-- The key of the background process that is to run it. Without one, any scheduler may.
ALTER TABLE executions ADD COLUMN runner TEXT;
-- A process has no owner from its launch until it has started.
CREATE TABLE task_runners (key TEXT PRIMARY KEY, owner TEXT, launched_at INTEGER NOT NULL) STRICT;
`;

export const landingColumns = `
-- Why its patch was last kept out of the checkout.
ALTER TABLE executions ADD COLUMN held_reason TEXT;
CREATE INDEX executions_by_patch ON executions (patch_id) WHERE patch_id IS NOT NULL;
-- An execution names its patch before that is written. Whatever then finishes, rolls back, undoes or redoes the patch
-- changes the execution in the same transaction. Recovery gives a new title to a patch of which only a part remains.
CREATE TRIGGER executions_follow_patches AFTER UPDATE OF status ON patches BEGIN
  UPDATE executions SET patch_status = iif(NEW.status = 'applied' AND NEW.title = OLD.title, 'applied', 'waiting'),
    held_reason = NULL WHERE patch_id = NEW.id;
END;
UPDATE executions SET patch_status = 'waiting' WHERE patch_id IN (SELECT id FROM patches WHERE status = 'undone');
-- A project has one landing at a time. A row with no project names a folder that is still to be removed.
CREATE TABLE landings (folder TEXT PRIMARY KEY, project TEXT UNIQUE, owner TEXT NOT NULL) STRICT;
`;

export const parkingColumns = `
-- Its latest Wait, as JSON, until it ends. The next probe of an outage goes on from it.
ALTER TABLE executions ADD COLUMN wait TEXT;
-- When a scheduler is to resume it. Empty for at once, and null while only a person can end its wait.
ALTER TABLE executions ADD COLUMN resume_at TEXT;
CREATE INDEX parked_executions ON executions (resume_at) WHERE status = 'waiting';
-- What it has used up of its limits: restarts, time, and failures of the checks that went back to the model.
ALTER TABLE executions ADD COLUMN restarts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN worked_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN failures_returned INTEGER NOT NULL DEFAULT 0;
-- The pull request that it has opened, as JSON, for a later action.
ALTER TABLE executions ADD COLUMN submitted TEXT;
CREATE INDEX executions_probing ON executions (resume_at) WHERE status = 'waiting' AND wait ->> 'models' IS NOT NULL;
CREATE TRIGGER answers_wake_executions AFTER UPDATE OF status ON ledger WHEN NEW.status = 'done' BEGIN
  UPDATE executions SET resume_at = '' WHERE status = 'waiting' AND wait ->> 'models' IS NOT NULL AND resume_at > ''
    AND NEW.model IN (SELECT value FROM json_each(wait, '$.models'));
END;
-- A change replaces the budget's row. An execution that is running may be about to park for the old one.
CREATE TRIGGER new_budgets_wake_executions AFTER INSERT ON budgets BEGIN
  UPDATE executions SET resume_at = '' WHERE status = 'waiting' AND wait ->> 'budget' = NEW.name;
  UPDATE executions SET resume_at = '' WHERE status = 'running';
END;
CREATE TRIGGER deleted_budgets_wake_executions AFTER DELETE ON budgets BEGIN
  UPDATE executions SET resume_at = '' WHERE status = 'waiting' AND wait ->> 'budget' = OLD.name;
  UPDATE executions SET resume_at = '' WHERE status = 'running';
END;
-- Of a subagent's clone: the session and the call that it was made for.
ALTER TABLE executions ADD COLUMN lent_to_session TEXT;
ALTER TABLE executions ADD COLUMN lent_to_call TEXT;
CREATE INDEX lent_clones ON executions (lent_to_session) WHERE lent_to_session IS NOT NULL;
-- Holds the $TMPDIR of its sandboxes until it has ended.
ALTER TABLE executions ADD COLUMN temporary_folder TEXT;
CREATE INDEX temporary_folders ON executions (status) WHERE temporary_folder IS NOT NULL;
-- It waits for a process that has its model's key.
ALTER TABLE executions ADD COLUMN lacks_model INTEGER NOT NULL DEFAULT false;
CREATE INDEX executions_lacking_models ON executions (seq) WHERE lacks_model;
-- A digest of the address at which a task reached its model.
ALTER TABLE executions ADD COLUMN model_server TEXT;
-- In the decision's own transaction, whichever process makes it.
CREATE TRIGGER decisions_wake_executions AFTER UPDATE OF resolution ON approvals BEGIN
  UPDATE executions SET resume_at = '' WHERE session_id = NEW.request ->> 'session_id' AND status = 'waiting';
END;
`;

export const stepColumns = `
-- Set for an outward step. The step itself is JSON, and is dropped when its execution ends.
ALTER TABLE execution_actions ADD COLUMN approval_id TEXT;
ALTER TABLE execution_actions ADD COLUMN title TEXT;
ALTER TABLE execution_actions ADD COLUMN step TEXT;
-- How its run, checks and actions ended, if outward steps remained after them.
ALTER TABLE executions ADD COLUMN work_status TEXT;
ALTER TABLE executions ADD COLUMN work_reason TEXT;
`;

/** Editors and the viewer poll, and must not read every execution that waits. */
export const pollingIndexes = `
CREATE INDEX listed_routines ON routines (seq) WHERE deleted_at IS NULL AND NOT is_task;
CREATE INDEX listed_executions ON executions (seq) WHERE task_id IS NULL;
CREATE INDEX listed_executions_by_status ON executions (status) WHERE task_id IS NULL;
CREATE INDEX listed_tasks ON executions (seq) WHERE task_id IS NOT NULL;
CREATE INDEX task_folders ON executions (workspace) WHERE task_id IS NOT NULL;
CREATE INDEX timed_waits ON executions (runner)
  WHERE status = 'waiting' AND task_id IS NOT NULL AND resume_at IS NOT NULL AND wait ->> 'approval_id' IS NULL;
DROP INDEX executions_to_review;
CREATE INDEX executions_to_review ON executions (routine_id, seq)
  WHERE patch_status = 'waiting' AND (status NOT IN ('running', 'waiting') OR work_status IS NOT NULL);
CREATE INDEX failed_deliveries ON outbox (execution_id) WHERE error IS NOT NULL AND status <> 'delivered';
`;
