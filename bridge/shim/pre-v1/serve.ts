import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import {
  type AgentApp,
  client,
  type ClientConnection,
  type ClientContext,
  type ContentBlock,
  PROTOCOL_VERSION,
  RequestError,
  type Stream,
} from "@agentclientprotocol/sdk";
import * as z from "zod";
import { validate } from "../../../core/base/errors.ts";
import { API_KEY_METHOD } from "../../acp/auth.ts";
import { FileText } from "../../acp/editor.ts";
import { Thread } from "./thread.ts";
import { Wire } from "./wire.ts";

const Initialize = z.object({ protocolVersion: z.string() });
const UserMessage = z.object({
  chunks: z.array(z.union([z.object({ text: z.string() }), z.object({ path: z.string() })])),
});

/** Serves a 0.0.x client, by standing in for it as a client of today's agent. */
export function servePreV1(agent: AgentApp, stream: Stream, cwd: string): ClientConnection {
  const wire = new Wire(stream);
  const thread = new Thread(wire);
  const connection = client({ name: "palyra-shim" })
    .onNotification("session/update", ({ params }) => thread.show(params.update))
    .onRequest("session/request_permission", ({ params }) => thread.confirm(params))
    .onRequest("fs/read_text_file", async ({ params: { path } }) =>
      validate(FileText, await wire.request("readTextFile", { path }), "readTextFile"),
    )
    .onRequest("fs/write_text_file", async ({ params: { path, content } }) => {
      await wire.request("writeTextFile", { path, content });
      return {};
    })
    .connect(agent);

  const conversation = new Conversation(connection.agent, thread, cwd);
  const close = (): void => connection.close();
  wire.serve((method, params) => conversation.handle(method, params)).then(close, close);
  return connection;
}

/** 0.0.x has no sessions: a process holds one conversation, in the folder where it was started. */
class Conversation {
  readonly #agent: ClientContext;
  readonly #thread: Thread;
  readonly #cwd: string;
  #session: Promise<string> | undefined;

  constructor(agent: ClientContext, thread: Thread, cwd: string) {
    this.#agent = agent;
    this.#thread = thread;
    this.#cwd = cwd;
  }

  async handle(method: string, params: unknown): Promise<object | void> {
    switch (method) {
      case "initialize":
        return this.#initialize(validate(Initialize, params, method).protocolVersion);
      case "authenticate":
        return this.#authenticate();
      case "sendUserMessage":
        return this.#prompt(validate(UserMessage, params, method));
      case "cancelSendMessage":
        return this.#session?.then((sessionId) => this.#agent.notify("session/cancel", { sessionId }));
      default:
        throw RequestError.methodNotFound(method);
    }
  }

  /** The client accepts no version but its own. */
  async #initialize(protocolVersion: string): Promise<object> {
    // Only the last release had plans.
    this.#thread.showsPlans = protocolVersion === "0.0.10";
    const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true } };
    await this.#agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
    const isAuthenticated = await this.#authenticate().then(
      () => true,
      () => false,
    );
    return { protocolVersion, isAuthenticated };
  }

  async #authenticate(): Promise<void> {
    await this.#agent.request("authenticate", { methodId: API_KEY_METHOD.id });
  }

  async #prompt({ chunks }: z.infer<typeof UserMessage>): Promise<void> {
    const prompt = chunks.map((chunk): ContentBlock => {
      if ("text" in chunk) return { type: "text", text: chunk.text };
      const uri = pathToFileURL(resolve(this.#cwd, chunk.path)).href;
      return { type: "resource_link", uri, name: basename(chunk.path) };
    });
    const sessionId = await (this.#session ??= this.#open());
    await this.#agent.request("session/prompt", { sessionId, prompt }).finally(() => this.#thread.shown);
  }

  async #open(): Promise<string> {
    try {
      return (await this.#agent.request("session/new", { cwd: this.#cwd, mcpServers: [] })).sessionId;
    } catch (error) {
      // The user may fix the cause and send the message again.
      this.#session = undefined;
      throw error;
    }
  }
}
