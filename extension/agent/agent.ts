import { setTimeout as sleep } from "node:timers/promises";
import type { Inbox } from "../approvals/inbox.ts";
import type { Chat } from "../chat/chat.ts";
import type { Connection, Handlers } from "./connection.ts";
import { failureOf } from "./failure.ts";
import type { Launch } from "./launch.ts";

/** What the agent needs of the editor. */
export interface Editor extends Pick<Handlers, "readFile" | "writeFile" | "problems" | "log"> {
  launch(): Launch;
  obstacle(): "untrusted" | "no-folder" | undefined;
  /** At each start of the process. */
  connected?(connection: Connection): void;
}

/** The `palyra acp` behind a window. It starts when it is first needed. */
export class Agent {
  readonly #chat: Chat;
  readonly #inbox: Inbox;
  readonly #editor: Editor;
  #life: AbortController | undefined;
  #ended: Promise<void> = Promise.resolve();
  #connection: Connection | undefined;

  constructor(chat: Chat, inbox: Inbox, editor: Editor) {
    this.#chat = chat;
    this.#inbox = inbox;
    this.#editor = editor;
  }

  get isWanted(): boolean {
    return this.#life !== undefined;
  }

  /** Undefined unless the process is running. */
  get connection(): Connection | undefined {
    return this.#connection?.lost.aborted ? undefined : this.#connection;
  }

  start(): void {
    if (!this.isWanted) this.restart();
  }

  restart(): void {
    this.#life?.abort();
    const { signal } = (this.#life = new AbortController());
    const obstacle = this.#editor.obstacle();
    this.#chat.halt(obstacle ?? "starting");
    // The old process ends first, so that the new one finds its run over.
    if (!obstacle) this.#ended = this.#ended.then(() => this.#keepRunning(signal));
  }

  async stop(): Promise<void> {
    this.#life?.abort();
    await this.#ended;
  }

  async #keepRunning(signal: AbortSignal): Promise<void> {
    const log = (line: string): void => this.#editor.log(line);
    const reason = await supervise({
      signal,
      connect: () => this.#connect(),
      connected: (connection) => {
        this.#connection = connection;
        // First, so that a lost connection clears the cards while their sessions are still open.
        void this.#inbox.watch(connection, log);
        connection.lost.addEventListener("abort", () => signal.aborted || this.#chat.halt("starting"));
        void this.#chat.connect(connection);
        this.#editor.connected?.(connection);
      },
      crashed: (cause) => log(`Starting the agent again. ${cause}`),
    });
    if (reason === undefined) return;
    log(`The agent is not started again. ${reason}`);
    this.#chat.halt("stopped", reason);
  }

  async #connect(): Promise<Connection> {
    const { connect } = await import("./connection.ts");
    const launch = this.#editor.launch();
    this.#editor.log(`Running ${[launch.command, ...launch.args].join(" ")}`);
    return connect(launch, {
      ...this.#editor,
      update: ({ sessionId, update }) => this.#chat.session(sessionId)?.update(update),
      runStarted: (run) => this.#chat.session(run.sessionId)?.runStarted(),
      runFinished: (run) => this.#chat.session(run.sessionId)?.runFinished(run),
      permission: (request) => this.#inbox.ask(request),
    });
  }
}

const RESTART_DELAYS_MS = [0, 250, 1000];
const CRASHES_FORGOTTEN_AFTER_MS = 3 * 60_000;

export interface Supervision {
  connect(): Promise<Connection>;
  connected(connection: Connection): void;
  crashed(reason: string): void;
  /** Ends the agent, and the supervision with it. */
  signal: AbortSignal;
}

/** Keeps the agent running. Resolves with the last reason once it gives up, and with nothing once it is told to end. */
export async function supervise(supervision: Supervision): Promise<string | undefined> {
  const { signal } = supervision;
  const crashes: number[] = [];
  while (!signal.aborted) {
    const reason = await runOnce(supervision);
    if (signal.aborted) break;
    crashes.push(Date.now());
    const delay = restartDelay(crashes);
    if (delay === undefined) return reason;
    supervision.crashed(reason);
    await sleep(delay);
  }
  return undefined;
}

/** How long to wait after the last of `crashes`, which are times. Undefined when there have been too many of late. */
export function restartDelay(crashes: number[]): number | undefined {
  const since = (crashes.at(-1) ?? 0) - CRASHES_FORGOTTEN_AFTER_MS;
  return RESTART_DELAYS_MS[crashes.filter((time) => time > since).length - 1];
}

async function runOnce(supervision: Supervision): Promise<string> {
  const { signal } = supervision;
  let connection: Connection;
  try {
    connection = await supervision.connect();
  } catch (error) {
    return failureOf(error).message;
  }
  if (signal.aborted) connection.close();
  else supervision.connected(connection);
  signal.addEventListener("abort", () => connection.close(), { signal: connection.lost });
  return connection.ended;
}
