import { availableParallelism, freemem, hostname, loadavg, totalmem, uptime } from "node:os";
import * as z from "zod";
import { Server } from "../../../agent/mcp/server.ts";
import { readOutput } from "../../../base/processes/read-output.ts";
import { PalyraError, toFailure, validate } from "../../../base/errors.ts";
import { resolvePath } from "../../../base/paths.ts";
import { startChild } from "../../../base/processes/child.ts";
import { shellProgram } from "../../../base/processes/shell-program.ts";
import { assertFolder } from "../../../base/project.ts";
import { endOf, startOf } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { commandEnvironment } from "../../../platform/environment.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { Services } from "../../../platform/services.ts";
import { Capability, JsonObject, MAX_TEXT_LENGTH } from "../../../schema/nodes.ts";
import { type CallOutcome, MAX_CAPABILITIES, MAX_VALUE_BYTES } from "../protocol.ts";
import { fileOffers, LentFolders } from "./files.ts";
import { type Offer, offer } from "./offer.ts";

/** What a node's owner has enabled. */
export interface Grants {
  files?: string[];
  writableFiles?: string[];
  shell?: boolean;
  mcp?: string[];
}

/** All that a node does for its gateway. What is not here cannot be called, whatever the gateway says. */
export class Capabilities {
  readonly #offers = new Map<string, Offer>();
  readonly #own: Offer[];
  readonly #servers: Server[];

  constructor(services: Services, { files = [], writableFiles = [], shell, mcp = [] }: Grants, cwd: string) {
    const folders = new LentFolders(services, files, writableFiles);
    this.#own = [health, ...fileOffers(folders), ...(shell ? [shellOffer(services, cwd)] : [])];
    this.#servers = namedServers(services, mcp, cwd);
  }

  /** Starts the MCP servers. Returns the names of their tools that a gateway would not take, which are left out. */
  async start(): Promise<string[]> {
    await Promise.all(this.#servers.map(started));
    const leftOut: string[] = [];
    for (const whole of [...this.#own, ...this.#servers.flatMap(mcpOffers)]) {
      const offered = { ...whole, description: clipped(whole.description) };
      const hasRoom = this.#offers.size < MAX_CAPABILITIES && !this.#offers.has(offered.name);
      if (hasRoom && Capability.safeParse(offered).success) this.#offers.set(offered.name, offered);
      else leftOut.push(offered.name);
    }
    return leftOut;
  }

  list(): Capability[] {
    return [...this.#offers.values()].map(({ name, description, input_schema }) => ({
      name,
      description,
      input_schema,
    }));
  }

  /** Never rejects, and gives only what a gateway will take: anything else would cost the connection. */
  async call(name: string, input: JsonObject, signal: AbortSignal): Promise<CallOutcome> {
    try {
      const offered = this.#offers.get(name);
      if (!offered) throw new PalyraError("denied", `"${name}" is not enabled on this node.`);
      const output = validate(JsonObject, await offered.run(input, signal), "The call ran, but its result is unfit");
      if (Buffer.byteLength(JSON.stringify(output)) <= MAX_VALUE_BYTES) return { output };
      throw new PalyraError("invalid", `The call ran, but its result is over ${MAX_VALUE_BYTES / 2 ** 20} MiB.`);
    } catch (error) {
      const { kind, message } = toFailure(error);
      return { failure: { kind, message: clipped(message) } };
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.close()));
  }
}

function clipped(text: string): string {
  return startOf(text, MAX_TEXT_LENGTH);
}

export const health = offer({
  name: "system.health",
  description: "The machine's name, system, load and memory.",
  input: z.strictObject({}),
  run: () => ({
    status: "ok",
    hostname: hostname(),
    platform: process.platform,
    arch: process.arch,
    uptime_seconds: Math.round(uptime()),
    cpus: availableParallelism(),
    load_average: loadavg(),
    memory_bytes: totalmem(),
    free_memory_bytes: freemem(),
  }),
});

/** From the owner's own settings. A project's servers are not lent. */
function namedServers(services: Services, names: string[], cwd: string): Server[] {
  const specs = new Map(names.length > 0 ? Object.entries(services.settings().mcp_servers) : []);
  return [...new Set(names)].map((name) => {
    const spec = specs.get(name);
    if (spec) return new Server(services, { name, source: "user", spec }, cwd);
    const message = `There is no MCP server "${name}" in ${services.paths.configFile}.`;
    throw new PalyraError("not_found", `${message} Add it with palyra mcp add.`);
  });
}

/** Starts it, also after it has stopped, and throws if it does not work. */
export async function started(server: Server): Promise<ReturnType<Server["working"]>> {
  server.start();
  await server.starting;
  return server.working();
}

function mcpOffers(server: Server): Offer[] {
  return server.tools.map((tool) => ({
    name: `mcp.${server.entry.name}.${tool.name}`.replace(/[^\w.-]/g, "_"),
    description: tool.description ?? "",
    input_schema: tool.inputSchema,
    async run(input, signal) {
      const { content, structuredContent, isError } = await (await started(server)).call(tool.name, input, signal);
      return { is_error: isError ?? false, content, structured_content: structuredContent };
    },
  }));
}

const KEPT_CHARACTERS = 100_000;

function shellOffer(services: Services, home: string): Offer {
  const shell = shellProgram(services.env);
  return offer({
    name: "shell.run",
    description: `Runs a ${shell.name} command, in ${home} unless cwd says otherwise. Gives its exit code and the end of its output.`,
    input: z.strictObject({
      command: z.string().min(1),
      cwd: z.string().optional(),
      timeout_seconds: z.number().positive().max(600).default(120),
    }),
    async run({ command, cwd: typed = ".", timeout_seconds }, cancelled) {
      const cwd = resolvePath(home, typed);
      assertFolder(cwd);
      const env = await commandEnvironment(services.env, services.settings(), cancelled);
      // The gateway does not know this machine's secrets.
      const masker = await loadMasker(services, cancelled);
      const timeout = timeoutSignal(Math.ceil(timeout_seconds * 1000));
      // Not runProgram, which throws away what a command printed before its time was up.
      const child = startChild(...shell.invocation(command), {
        cwd,
        env,
        signal: AbortSignal.any([cancelled, timeout]),
      });
      let [output, length] = ["", 0];
      const keep = (text: string): void => {
        output = endOf(output + text, KEPT_CHARACTERS);
        length += text.length;
      };
      const { code, signal, stopped } = await readOutput(child, masker, keep);
      return {
        exit_code: code,
        signal,
        timed_out: stopped && timeout.aborted,
        truncated: length > output.length,
        output: output.toWellFormed(),
      };
    },
  });
}
