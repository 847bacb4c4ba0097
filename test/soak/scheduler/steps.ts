export const STEPS = [
  "clone",
  "setup",
  "before the first request",
  "reply",
  "between calls",
  "read",
  "edit",
  "command",
  "subagent",
  "parking",
  "waiting",
  "resuming",
  "recovering",
  "verification",
  "returned failure",
  "finishing",
];

const LAST_EVENT =
  "SELECT max(seq) FROM events WHERE session_id = executions.session_id AND type NOT IN ('notice', 'context')";
const LIVE = `SELECT executions.id, executions.status, executions.owner, executions.cwd, setup, restarts, failures_returned, stop,
    executions.run_id, verification ->> 'status' AS verdict, wait ->> 'approval_id' AS approval,
    last.seq, last.type, last.data ->> 'thread' AS thread, last.data -> 'wait' ->> 'approval_id' AS parked_for,
    (SELECT data -> 'action' ->> 'type' FROM events WHERE session_id = executions.session_id AND type = 'tool.proposed'
      AND data ->> 'call_id' = last.data ->> 'call_id') AS action,
    EXISTS (SELECT 1 FROM stream_deltas WHERE session_id = executions.session_id) AS is_streaming,
    EXISTS (SELECT 1 FROM events WHERE run_id = executions.run_id AND type = 'assistant.message') AS has_reply
  FROM executions LEFT JOIN events AS last ON last.seq = (${LAST_EVENT})
  WHERE executions.status IN ('pending', 'running', 'waiting')`;

/** Tells from the store alone which step each task is in, within the life of one scheduler that is about to start. */
export function watchSteps(store) {
  const atStart = new Map(store.all(LIVE).map((row) => [row.id, row]));

  /** Undefined for a task that this scheduler has not touched. */
  function stepOf(row) {
    const before = atStart.get(row.id);
    const hasMoved = row.seq !== before?.seq;
    if (row.status === "waiting" && row.approval && hasMoved) return "waiting";
    if (row.status !== "running" || row.owner === before?.owner || row.stop) return undefined;
    if (before?.status === "running" && row.restarts === before.restarts) return "recovering";
    if (row.cwd === null) return "clone";
    if (row.setup === null) return "setup";
    if (row.run_id === null) return "before the first request";
    if (row.type === "run.parked") return row.parked_for && hasMoved ? "parking" : "resuming";
    if (row.type === "run.resumed" && !row.is_streaming) return "resuming";
    if (row.type === "run.finished") return row.verdict === "verified" ? "finishing" : "verification";
    if (!row.has_reply && row.failures_returned > 0) return "returned failure";
    if (row.thread) return "subagent";
    if (row.type === "tool.started" && row.action !== "delegate") return row.action;
    if (row.is_streaming) return "reply";
    return row.has_reply ? "between calls" : "before the first request";
  }

  let [version, live] = [undefined, []];
  return () => {
    const { data_version } = store.get("PRAGMA data_version");
    if (data_version !== version) live = store.all(LIVE).map((row) => ({ ...row, step: stepOf(row) }));
    version = data_version;
    return live;
  };
}
