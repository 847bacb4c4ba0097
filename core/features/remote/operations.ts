import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { askListenerToStop, runningListener } from "../../platform/gateway-listener.ts";
import { operation } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Listener } from "../../schema/records/listener.ts";
import { PoolStatus, poolStatusOf } from "../routines/workers/status.ts";
import { createToken, listTokens, revokeToken, Role, Token, TokenName } from "./tokens.ts";
import { addWorkspace, listWorkspaces, removeWorkspace, SharedFolder } from "./workspaces.ts";

const STOP_POLL_MS = 50;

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
