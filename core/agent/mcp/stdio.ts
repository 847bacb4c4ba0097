import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { type Child, type Exit, startChild } from "../../base/processes/child.ts";
import { NOT_FOUND } from "../../base/processes/windows.ts";
import { endOf } from "../../base/text.ts";
import { copyDependencies, isNamedIn } from "../../services/workspace/clones/dependencies.ts";

const MAX_MESSAGE_MIB = 32;
const KEPT_STDERR_LENGTH = 400;

export interface Program {
  command: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** A server as a child of ours, so that it ends with Palyra however Palyra ends. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the program is gone, unless we closed it. */
  ending: string | undefined;
  readonly #program: Program;
  readonly #stop = new AbortController();
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_MIB * 1024 * 1024 });
  #child: Child | undefined;
  #ended: Promise<void> | undefined;
  #stderr = "";

  constructor(program: Program) {
    this.#program = program;
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#program;
    await copyDependencies({ signal: this.#stop.signal }, cwd, (each) => isNamedIn([command, ...args], each));
    const child = (this.#child = startChild(command, args, { cwd, env, signal: this.#stop.signal, stdin: true }));
    // A write fails only when the program is gone, and its end says why.
    child.stdin?.on("error", () => {});
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = endOf(this.#stderr + text, KEPT_STDERR_LENGTH);
    });
    this.#ended = child.ended
      .then(
        (exit) => void (this.ending ??= this.#describe(exit)),
        (error: Error) => void (this.ending = `It could not be run: ${error.message}.`),
      )
      .then(() => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.stdin?.end();
    this.#stop.abort();
    await this.#ended;
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.ending = `It sent a message of over ${MAX_MESSAGE_MIB} MiB.`;
      return this.#stop.abort();
    }
    for (let message = this.#next(); message; message = this.#next()) this.onmessage?.(message);
  }

  /** Passes over the lines that are no messages: many servers log to stdout. */
  #next(): JSONRPCMessage | null {
    for (;;) {
      try {
        return this.#buffer.readMessage();
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }

  #describe({ code, signal, stopped }: Exit): string | undefined {
    if (stopped) return undefined;
    const { command } = this.#program;
    const said = this.#stderr.trim();
    if (code === NOT_FOUND && said.includes(`${command}: `)) {
      return `The program ${command} was not found. Install it, or give its full path.`;
    }
    const how = signal ? `It was ended by ${signal}.` : `It exited with code ${code}.`;
    return said ? `${how} Its last output: ${said}` : how;
  }
}
