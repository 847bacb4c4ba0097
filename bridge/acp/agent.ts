import {
  agent,
  type AgentApp,
  type ContentBlock,
  type InitializeResponse,
  PROTOCOL_VERSION,
} from "@agentclientprotocol/sdk";
import * as z from "zod";
import type { Gateway } from "../../core/app/gateway.ts";
import type { OperationName } from "../../core/app/operations.ts";
import type { SessionOptions } from "../binding.ts";
import { VERSION } from "../version.ts";
import { authenticate, authMethods, logout } from "./auth.ts";
import { toPrompt } from "./content.ts";
import { answering } from "./errors.ts";
import { OpenSessions } from "./open-sessions.ts";
import type { CallRequest, SteerRequest } from "./palyra-methods.ts";
import type { Peers } from "./peers.ts";

const INTRODUCTION: InitializeResponse = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: "palyra", title: "Palyra", version: VERSION },
  agentCapabilities: {
    loadSession: true,
    auth: { logout: {} },
    mcpCapabilities: { http: true, sse: true },
    promptCapabilities: { embeddedContext: true, image: true },
    sessionCapabilities: {
      list: {},
      resume: {},
      close: {},
      delete: {},
      additionalDirectories: {},
      systemPrompt: { mode: { override: {} } },
    },
  },
};

// The gateway validates what these carry.
const Call = z.object({ name: z.string(), input: z.unknown().default({}) }) as z.ZodType<CallRequest>;
const Steer: z.ZodType<SteerRequest> = z.object({
  sessionId: z.string(),
  prompt: z.array(z.looseObject({ type: z.string() }).transform((block) => block as ContentBlock)),
});

/** What each new session starts with. */
export interface NewSessionFlags extends SessionOptions {
  mode?: string;
  model?: string;
}

/** Runs `work` on this machine's own store. */
export type Locally = (work: (gateway: Gateway) => Promise<void>) => Promise<void>;

/** ACP's methods, each as a translation to the gateway. */
export function acpAgent(gateway: Gateway, flags: NewSessionFlags, locally?: Locally): AgentApp {
  let peers: Peers;
  let sessions: OpenSessions;
  const empty = (): object => ({});

  async function call({ name, input }: CallRequest): Promise<unknown> {
    // A save is a fact about this machine's disk. A gateway that runs here reads it from the store that they share.
    if (name !== "patches.note_save" || !gateway.link || !locally) return gateway.call(name, input);
    await locally(async (local) => {
      await local.call<OperationName>(name, input);
    });
    return {};
  }

  return agent({ name: "palyra" })
    .onConnect(({ client, signal }) => {
      peers = { gateway, client, capabilities: {}, closed: signal };
      sessions = new OpenSessions(peers);
    })
    .onRequest("initialize", ({ params }) => {
      peers.capabilities = params.clientCapabilities ?? {};
      return { ...INTRODUCTION, authMethods: authMethods(peers.capabilities) };
    })
    .onRequest(
      "authenticate",
      answering(({ methodId }) => authenticate(gateway, methodId).then(empty)),
    )
    .onRequest(
      "logout",
      answering(() => logout(gateway).then(empty)),
    )
    .onRequest(
      "session/new",
      answering(async (params) => {
        const opened = await sessions.create(params, flags);
        const { sessionId: session_id } = opened;
        const { mode, model } = flags;
        if (!mode && !model) return opened;
        if (mode) await gateway.call("modes.set", { session_id, mode });
        if (model) await gateway.call("models.choose", { session_id, model });
        return { ...opened, ...(await sessions.get(session_id).pickers.describe()) };
      }),
    )
    .onRequest(
      "session/load",
      answering((params) => sessions.reopen(params, true)),
    )
    .onRequest(
      "session/resume",
      answering((params) => sessions.reopen(params, false)),
    )
    .onRequest(
      "session/list",
      answering((params) => sessions.list(params)),
    )
    .onRequest(
      "session/close",
      answering(({ sessionId }) => sessions.close(sessionId).then(empty)),
    )
    .onRequest(
      "session/delete",
      answering(({ sessionId }) => sessions.delete(sessionId).then(empty)),
    )
    .onRequest(
      "session/set_mode",
      answering(({ sessionId, modeId }) => sessions.get(sessionId).pickers.set("mode", modeId).then(empty)),
    )
    .onRequest(
      "session/set_config_option",
      answering(async ({ sessionId, configId, value }) => {
        const { configOptions } = await sessions.get(sessionId).pickers.set(configId, value);
        return { configOptions };
      }),
    )
    .onRequest(
      "session/prompt",
      answering(({ sessionId, prompt }, signal) => sessions.get(sessionId).prompt(toPrompt(prompt), signal)),
    )
    .onNotification("session/cancel", ({ params }) => sessions.find(params.sessionId)?.cancel())
    .onRequest(
      "_palyra/steer",
      Steer,
      answering(({ sessionId, prompt }) => sessions.get(sessionId).steer(toPrompt(prompt)).then(empty)),
    )
    .onRequest("_palyra/call", Call, answering(call));
}
