import { randomUUID } from "node:crypto";
import { join, sep } from "node:path";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { isInside, realLocation } from "../../base/paths.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import { askListenerToStop, runningListener } from "../../platform/gateway-listener.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { Listener } from "../../schema/records/listener.ts";
import { appendAudit } from "../../services/audit/log.ts";
import { PoolStatus, poolStatusOf } from "../routines/workers/status.ts";
import { createToken, listTokens, revokeToken, Role, Token, TokenName } from "./tokens.ts";

const STOP_POLL_MS = 50;

/** A folder that remote callers may work in, with all that is below it. */
const SharedFolder = z.object({ id: z.string(), path: z.string(), created_at: z.string() });
type SharedFolder = z.infer<typeof SharedFolder>;

export const status = operation({
  name: "gateway.status",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: Listener.extend(PoolStatus.shape),
  run: (context) => ({ ...requireListener(context), ...poolStatusOf(context) }),
});

/** Resolves once the gateway has drained and ended. */
export const stop = operation({
  name: "gateway.stop",
  input: z.object({}),
  output: Listener.pick({ id: true, pid: true }),
  async run(context) {
    refuseInAgentShell(context.env, "stop the gateway");
    const { id, pid } = requireListener(context);
    askListenerToStop(context);
    while (context.owners.isAlive(id)) await context.clock.sleep(STOP_POLL_MS);
    return { id, pid };
  },
});

export const tokensCreate = operation({
  name: "gateway.tokens.create",
  input: z.object({ name: TokenName, role: Role }),
  /** Only its hash is stored, so this is the one time that `token` is shown. */
  output: Token.extend({ token: z.string() }),
  run(context, wanted) {
    refuseInAgentShell(context.env, "create a token");
    return createToken(context, wanted);
  },
});

export const tokensList = operation({
  name: "gateway.tokens.list",
  input: z.object({}),
  output: pageOf(Token),
  run: ({ store }) => ({ items: listTokens(store), next: null }),
});

export const tokensRevoke = operation({
  name: "gateway.tokens.revoke",
  input: z.object({ id: z.string() }),
  output: Token,
  run(context, { id }) {
    refuseInAgentShell(context.env, "revoke a token");
    return revokeToken(context, id);
  },
});

export const workspacesAdd = operation({
  name: "gateway.workspaces.add",
  input: z.object({ path: z.string() }),
  output: SharedFolder,
  run(context, { path }) {
    refuseInAgentShell(context.env, "add a workspace to the gateway");
    return addWorkspace(context, path);
  },
});

export const workspacesList = operation({
  name: "gateway.workspaces.list",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: pageOf(SharedFolder),
  run: ({ store }) => ({ items: listWorkspaces(store), next: null }),
});

export const workspacesRemove = operation({
  name: "gateway.workspaces.remove",
  input: z.object({ path: z.string() }),
  output: SharedFolder,
  run(context, { path }) {
    refuseInAgentShell(context.env, "remove a workspace from the gateway");
    return removeWorkspace(context, path);
  },
});

function requireListener(services: Services): Listener {
  const listener = runningListener(services);
  if (listener) return listener;
  throw new PalyraError(
    "connectivity",
    `No gateway is running on ${services.paths.stateRoot}. Run palyra gateway run.`,
  );
}

function listWorkspaces(store: Store): SharedFolder[] {
  return store.all("SELECT id, path, created_at FROM gateway_workspaces ORDER BY path");
}

/** Adding a folder again changes nothing. */
function addWorkspace(context: OperationContext, folder: string): SharedFolder {
  const { store, clock, caller } = context;
  const path = projectOf(folder);
  assertFolder(folder);
  return store.transaction(() => {
    const known = listWorkspaces(store).find((workspace) => workspace.path === path);
    if (known) return known;
    const added = { id: randomUUID(), path, created_at: timestamp(clock) };
    const sql = "INSERT INTO gateway_workspaces (id, path, prefix, created_at) VALUES (?, ?, ?, ?)";
    store.run(sql, added.id, path, join(path, sep), added.created_at);
    appendAudit(context, caller, { event: "workspace.added", subject: path, input: added });
    return added;
  });
}

function removeWorkspace(context: OperationContext, folder: string): SharedFolder {
  const { store, caller } = context;
  const spellings = [projectOf(folder), projectOf(realLocation(folder))];
  return store.durably(() => {
    const all = listWorkspaces(store);
    const removed = all.find(({ path }) => spellings.includes(path));
    if (!removed) {
      const parent = all.find(({ path }) => spellings.some((spelling) => isInside(path, spelling)));
      const hint = parent ? `It is reached through ${parent.path}.` : "palyra gateway workspaces list shows them.";
      throw new PalyraError("not_found", `${folder} is not one of the gateway's workspaces. ${hint}`);
    }
    store.run("DELETE FROM gateway_workspaces WHERE id = ?", removed.id);
    appendAudit(context, caller, { event: "workspace.removed", subject: removed.path, input: removed });
    return removed;
  });
}
