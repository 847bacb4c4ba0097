import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import {
  client,
  type ClientApp,
  type ClientContext,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type SessionNotification,
} from "@agentclientprotocol/sdk";
import type {
  ProblemsRequest,
  RunFinishedNotification,
  RunStartedNotification,
} from "../../bridge/acp/palyra-methods.ts";
import type { InputOf, OperationName, OutputOf } from "../../core/app/operations.ts";
import type { Problem } from "../../core/schema/workspace/editor.ts";
import type { Launch } from "./launch.ts";

// This module and the SDK are a bundle of their own, which activation does not load.

/** What the agent asks of the editor. */
export interface Handlers {
  update(notification: SessionNotification): void;
  runStarted(notification: RunStartedNotification): void;
  runFinished(notification: RunFinishedNotification): void;
  /** Answers go through `approvals.decide`, as those for any other process do. The agent then withdraws its request. */
  permission(request: RequestPermissionRequest): void;
  /** Undefined where there is no such file. */
  readFile(path: string): Promise<string | undefined>;
  writeFile(path: string, content: string): Promise<void>;
  problems(paths: string[], settle: boolean): Promise<Problem[]>;
  log(line: string): void;
}

export interface Connection {
  agent: ClientContext;
  call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>>;
  /** Aborts as soon as the agent can no longer be reached. */
  lost: AbortSignal;
  /** Says how the process ended. */
  ended: Promise<string>;
  close(): void;
}

export type Caller = Pick<Connection, "call">;

const START_TIMEOUT_MS = 30_000;
const EXIT_TIMEOUT_MS = 3000;
const LAST_WORDS_MS = 250;
/** An edit's call carries its diff twice, and one file may have 16 MiB. */
const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;

/** Starts the agent and greets it. Fails with the reason if it does not come up. */
export async function connect({ command, args, env }: Launch, handlers: Handlers): Promise<Connection> {
  const child = spawn(command, args, { cwd: homedir(), env, windowsHide: true });
  let lastLine = "";
  createInterface({ input: child.stderr }).on("line", (line) => {
    handlers.log(line);
    if (/^\S/.test(line) && !line.startsWith("Node.js v")) lastLine = line;
  });
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(`${command} could not be started (${error.message}).`));
    child.on("close", (code, signal) => resolve(`It ended with ${signal ?? `code ${code}`}. ${lastLine}`.trim()));
  });
  // What a wrapper script started may outlive it and hold the pipes open, and then "close" would never come.
  child.on("exit", () => setTimeout(() => child.stdio.forEach((pipe) => pipe?.destroy()), LAST_WORDS_MS).unref());

  const input = Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>;
  const stream = ndJsonStream(Writable.toWeb(child.stdin), input, { maxMessageBytes: MAX_MESSAGE_BYTES });
  const acp = serve(handlers).connect(stream);
  acp.signal.addEventListener("abort", () => {
    child.stdin.end();
    setTimeout(() => child.kill("SIGKILL"), EXIT_TIMEOUT_MS).unref();
  });

  const patience = setTimeout(() => acp.close(), START_TIMEOUT_MS);
  try {
    await acp.agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {
        fs: { readTextFile: true, writeTextFile: true },
        session: { notices: {} },
        _meta: { palyra: true },
      },
    });
  } catch {
    acp.close();
    throw new Error(await ended);
  } finally {
    clearTimeout(patience);
  }
  return {
    agent: acp.agent,
    call: (name, input) => acp.agent.request("_palyra/call", { name, input }),
    lost: acp.signal,
    ended,
    close: () => acp.close(),
  };
}

function serve(handlers: Handlers): ClientApp {
  return client({ name: "palyra-extension" })
    .onNotification("session/update", ({ params }) => handlers.update(params))
    .onNotification("_palyra/run_started", trusted<RunStartedNotification>, ({ params }) => handlers.runStarted(params))
    .onNotification("_palyra/run_finished", trusted<RunFinishedNotification>, ({ params }) =>
      handlers.runFinished(params),
    )
    .onRequest("session/request_permission", async ({ params, signal }) => {
      if (!signal.aborted) {
        handlers.permission(params);
        await new Promise((resolve) => signal.addEventListener("abort", resolve));
      }
      return { outcome: { outcome: "cancelled" } };
    })
    .onRequest("fs/read_text_file", async ({ params: { path } }) => {
      const content = await handlers.readFile(path).catch(withCause);
      if (content === undefined) throw RequestError.resourceNotFound(path);
      return { content };
    })
    .onRequest("fs/write_text_file", async ({ params: { path, content } }) => {
      await handlers.writeFile(path, content).catch(withCause);
      return {};
    })
    .onRequest("_palyra/problems", trusted<ProblemsRequest>, async ({ params }) => ({
      problems: await handlers.problems(params.paths, params.settle),
    }));
}

/** Palyra's own methods come from Palyra's own process. */
function trusted<Params>(params: unknown): Params {
  return params as Params;
}

/** The SDK would answer a bare "Internal error", and the model should read why. */
function withCause(error: Error): never {
  throw new RequestError(-32603, error.message);
}
