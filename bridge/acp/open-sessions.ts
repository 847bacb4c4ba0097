import type { ListSessionsRequest, ListSessionsResponse, McpServer, SystemPrompt } from "@agentclientprotocol/sdk";
import * as z from "zod";
import type { InputOf } from "../../core/app/operations.ts";
import { PalyraError, toFailure, validate } from "../../core/base/errors.ts";
import type { ClientPrompt } from "../../core/schema/records/session.ts";
import type { ServerSpec } from "../../core/schema/settings/mcp.ts";
import { type SessionOptions, toBinding } from "../binding.ts";
import type { Peers } from "./peers.ts";
import type { PickerState } from "./pickers.ts";
import { AcpSession } from "./session.ts";

interface OpenRequest {
  cwd: string;
  additionalDirectories?: string[];
  systemPrompt?: SystemPrompt | null;
  mcpServers?: McpServer[] | null;
  _meta?: object | null;
}

const BindingMeta = z.object({
  sessionKey: z.string().nullish(),
  sessionLabel: z.string().nullish(),
  requireExisting: z.boolean().nullish(),
  resetSession: z.boolean().nullish(),
});

const TextPrompt = z.object({
  mode: z.enum(["append", "override"]),
  content: z.array(z.object({ type: z.literal("text"), text: z.string() })).min(1),
});

/** The sessions that one client has open. */
export class OpenSessions {
  readonly #peers: Peers;
  readonly #sessions = new Map<string, AcpSession>();

  constructor(peers: Peers) {
    this.#peers = peers;
  }

  /** `flags` bind the session where the request's `_meta` does not. */
  create(request: OpenRequest, flags: SessionOptions): Promise<PickerState & { sessionId: string }> {
    return this.#open(toBinding(request.cwd, { ...flags, ...metaOf(request) }), request, false);
  }

  /** The flags play no part: they must not rename or reset each session that the user reopens. */
  async reopen(request: OpenRequest & { sessionId: string }, replay: boolean): Promise<PickerState> {
    const binding = { ...toBinding(request.cwd, metaOf(request)), id: request.sessionId };
    const { modes, configOptions } = await this.#open(binding, request, replay);
    return { modes, configOptions };
  }

  async list({ cwd, cursor }: ListSessionsRequest): Promise<ListSessionsResponse> {
    const page = await this.#peers.gateway.call("sessions.list", { cwd: cwd ?? undefined, after: cursor ?? undefined });
    return {
      sessions: page.items.map((item) => ({
        sessionId: item.id,
        cwd: item.cwd,
        ...(item.additional_directories.length > 0 && { additionalDirectories: item.additional_directories }),
        title: item.title,
        updatedAt: item.updated_at,
      })),
      nextCursor: page.next ?? undefined,
    };
  }

  find(id: string): AcpSession | undefined {
    return this.#sessions.get(id);
  }

  get(id: string): AcpSession {
    const session = this.find(id);
    if (!session) throw new PalyraError("not_found", `Session ${id} is not open. Load it first.`);
    return session;
  }

  async close(id: string): Promise<void> {
    const session = this.get(id);
    this.#sessions.delete(id);
    await session.close();
    await this.#peers.gateway.detach(id);
  }

  async delete(id: string): Promise<void> {
    if (this.find(id)) await this.close(id);
    await this.#peers.gateway.call("sessions.delete", { id }).catch((error: unknown) => {
      if (toFailure(error).kind !== "not_found") throw error;
    });
  }

  async #open(
    binding: InputOf<"sessions.open">,
    { mcpServers, additionalDirectories = [], systemPrompt }: OpenRequest,
    replay: boolean,
  ): Promise<PickerState & { sessionId: string }> {
    const { id, start, end, was_interrupted } = await this.#peers.gateway.call("sessions.open", {
      ...binding,
      additional_directories: additionalDirectories,
      system_prompt: systemPrompt ? toClientPrompt(systemPrompt) : undefined,
    });
    const servers = (mcpServers ?? []).map((server) => [server.name, toServerSpec(server)] as const);
    await this.#peers.gateway.attach(id, Object.fromEntries(servers));
    const session = this.find(id) ?? new AcpSession(id, this.#peers, end);
    this.#sessions.set(id, session);
    if (this.#peers.gateway.link) session.ignoredServers = servers.map(([name]) => name);
    const pickers = await session.pickers.describe();
    if (replay) await session.replay(start);
    session.goLive();
    if (was_interrupted) session.offerToContinue(replay);
    return { sessionId: id, ...pickers };
  }
}

function toServerSpec(server: McpServer): ServerSpec {
  const table = (pairs: { name: string; value: string }[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  if ("command" in server) return { command: server.command, args: server.args, env: table(server.env) };
  return { url: server.url, transport: server.type, headers: table(server.headers) };
}

function toClientPrompt(prompt: SystemPrompt): ClientPrompt {
  const { mode, content } = validate(TextPrompt, prompt, "systemPrompt");
  return { mode, text: content.map(({ text }) => text).join("\n\n") };
}

function metaOf({ _meta }: OpenRequest): SessionOptions {
  const given = Object.entries(validate(BindingMeta, _meta ?? {}, "_meta"));
  return Object.fromEntries(given.filter(([, value]) => value !== null && value !== undefined));
}
