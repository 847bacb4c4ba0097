/** What an editor and the viewer ask again and again. Each page has one row, since a row that is shown must be read. */
export const POLLS = {
  "routines.status": (gateway) => gateway.call("routines.status", {}),
  "routines.list": (gateway, workspace) => gateway.call("routines.list", { workspace, limit: 1 }),
  "tasks.list": (gateway, cwd) => gateway.call("tasks.list", { cwd, limit: 1 }),
  "executions.list": (gateway) => gateway.call("executions.list", { limit: 1 }),
  "runs.list": (gateway) => gateway.call("runs.list", { limit: 1 }),
  "approvals.watch": (gateway) => gateway.call("approvals.watch", { after: "999999999", wait_ms: 0 }),
};
