import { EventEmitter, once } from "node:events";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { ErrorKind } from "../../core/base/errors.ts";
import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import type { Item, Status, TranscriptPage } from "../protocol.ts";
import { NO_DETAILS, pickersOf } from "./details.ts";
import { remedies, remediesForPhase } from "./remedies.ts";
import { Session, type SessionRef } from "./session.ts";

type Halt = Exclude<Status["phase"], "ready" | "running">;

/** What the chat needs to know of its window. */
export interface ChatPlace {
  /** The active file's comes first. */
  roots(): string[];
  rootName(root: string): string | undefined;
  /** The session to show after a reload. */
  recall(): SessionRef | undefined;
  remember(session: SessionRef | undefined): void;
}

interface ChatEvents {
  reset: [];
  status: [];
  put: [Item];
  append: [id: number, text: string];
}

const REFUSALS: Record<Halt, string> = {
  starting: "Palyra is starting.",
  setup: "Set up a model first.",
  misconfigured: "Correct Palyra's settings first.",
  untrusted: "Palyra works only in a workspace that you trust.",
  "no-folder": "Open a folder first.",
  stopped: "Palyra has stopped. Restart it first.",
};

const HALTS: Partial<Record<ErrorKind, Halt>> = { auth: "setup", invalid: "misconfigured" };

/** The session on show, and those that still run behind it. */
export class Chat extends EventEmitter<ChatEvents> {
  readonly #place: ChatPlace;
  readonly #sessions = new Map<string, Session>();
  #connection: Connection | undefined;
  #current: Session | undefined;
  #halt: { phase: Halt; cause?: string } | undefined = { phase: "starting" };
  /** Sessions are opened one at a time. */
  #switching: Promise<unknown> = Promise.resolve();

  constructor(place: ChatPlace) {
    super();
    this.#place = place;
  }

  get current(): Session | undefined {
    return this.#current;
  }

  session(id: string): Session | undefined {
    return this.#sessions.get(id);
  }

  /** A session that has not been used yet follows the active file. */
  get root(): string | undefined {
    return this.#current && !this.#current.transcript.isEmpty ? this.#current.root : this.#place.roots()[0];
  }

  page(before?: number): TranscriptPage {
    const page = this.#current?.transcript.page(before) ?? { items: [], hasEarlier: false };
    const text = this.#halt?.cause;
    if (!text || before !== undefined) return page;
    const cause: Item = { id: Number.MAX_SAFE_INTEGER, kind: "notice", severity: "error", text, remedies: [] };
    return { ...page, items: [...page.items, cause] };
  }

  status(): Status {
    const phase = this.#halt?.phase ?? (this.#current?.isRunning ? "running" : "ready");
    return {
      ...(this.#current?.details ?? NO_DETAILS),
      phase,
      remedies: remediesForPhase(phase),
      rootName: this.root && this.#place.rootName(this.root),
    };
  }

  /** There is no agent to talk to, for now. */
  halt(phase: Halt, cause?: string): void {
    this.#connection = undefined;
    this.#sessions.clear();
    this.#current?.transcript.failOpenCalls();
    this.#setHalt({ phase, cause });
  }

  /** Picks up where the window left off. */
  async connect(connection: Connection): Promise<void> {
    this.#connection = connection;
    try {
      await this.#inTurn(() => this.#resume(connection));
    } catch (error) {
      if (connection.lost.aborted) return;
      const { kind, message } = failureOf(error);
      this.#setHalt({ phase: HALTS[kind] ?? "stopped", cause: message });
    }
  }

  /** Waits for the agent to start. One that waits for a model will do. */
  async connection(): Promise<Connection> {
    while (this.#halt?.phase === "starting") await once(this, "status");
    if (this.#connection) return this.#connection;
    throw new Error(REFUSALS[this.#halt?.phase ?? "stopped"]);
  }

  /** The settings file that the cause of the halt names, or else the user's own. */
  async faultyConfig(): Promise<string> {
    const connection = await this.connection();
    const { config_file, project_file } = await connection.call("config.path", { cwd: this.root ?? "" });
    return this.#halt?.cause?.includes(project_file) ? project_file : config_file;
  }

  /** A model has been set up. The session on show takes it, since that is what the user came for. */
  async useModel(model: string): Promise<void> {
    if (this.#halt) await this.connect(await this.connection());
    if (!this.#halt) await this.#current?.pick("model", model);
  }

  async send(prompt: ContentBlock[]): Promise<void> {
    const connection = await this.#ready();
    const session = await this.#inTurn(async () => {
      const current = this.#current;
      return current && current.root === this.root ? current : this.#create(connection, current);
    });
    const wasEmpty = session.transcript.isEmpty;
    await session.send(prompt);
    if (wasEmpty) this.#place.remember(session);
    this.#warnOfOtherRoot(session);
  }

  /** For `/undo` and `/patch`, which are runs of their own and cannot steer one. */
  async command(text: string): Promise<void> {
    if (this.#current?.isRunning) throw new Error("Palyra is still working. Wait for the run to end, or stop it.");
    await this.send([{ type: "text", text }]);
  }

  async newSession(): Promise<void> {
    const connection = await this.#ready();
    await this.#inTurn(async () => {
      if (!this.#current?.transcript.isEmpty) await this.#create(connection);
    });
  }

  async open(ref: SessionRef): Promise<void> {
    const connection = await this.#ready();
    await this.#inTurn(async () => this.#show(this.#sessions.get(ref.id) ?? (await this.#load(connection, ref))));
  }

  async delete(id: string): Promise<void> {
    const connection = await this.#ready();
    await this.#inTurn(async () => {
      await connection.agent.request("session/delete", { sessionId: id });
      this.#sessions.delete(id);
      if (this.#current?.id === id) await this.#create(connection);
    });
  }

  async #ready(): Promise<Connection> {
    const connection = await this.connection();
    if (this.#halt) throw new Error(REFUSALS[this.#halt.phase]);
    return connection;
  }

  async #resume(connection: Connection): Promise<void> {
    const { model } = await connection.call("models.status", {});
    if (model === null) return this.#setHalt({ phase: "setup" });
    const last = this.#place.recall();
    try {
      if (last) this.#show(await this.#load(connection, last));
      else await this.#create(connection);
    } catch (error) {
      if (!last || connection.lost.aborted) throw error;
      const { transcript } = await this.#create(connection);
      transcript.notice("warning", `The last session could not be opened: ${failureOf(error).message}`);
    }
    this.#setHalt(undefined);
  }

  /** `unused` is a session in another root, whose mode and model the new one takes over. */
  async #create(connection: Connection, unused?: Session): Promise<Session> {
    const [root] = this.#place.roots();
    if (!root) throw new Error(REFUSALS["no-folder"]);
    const { sessionId, configOptions } = await connection.agent.request("session/new", { cwd: root, mcpServers: [] });
    const session = this.#add(connection, { id: sessionId, root });
    session.describe(pickersOf(configOptions));
    for (const picker of ["mode", "model"] as const) {
      const value = unused?.details[picker]?.current;
      if (value && value !== session.details[picker]?.current) await session.pick(picker, value);
    }
    this.#show(session);
    return session;
  }

  async #load(connection: Connection, ref: SessionRef): Promise<Session> {
    const session = this.#add(connection, ref);
    try {
      await session.load();
    } catch (error) {
      this.#sessions.delete(ref.id);
      throw error;
    }
    return session;
  }

  #add(connection: Connection, ref: SessionRef): Session {
    const isShown = (): boolean => session === this.#current;
    const session: Session = new Session(ref, connection, {
      put: (item) => isShown() && this.emit("put", item),
      append: (id, text) => isShown() && this.emit("append", id, text),
      changed: () => isShown() && this.emit("status"),
    });
    this.#sessions.set(ref.id, session);
    return session;
  }

  #show(shown: Session): void {
    this.#current = shown;
    this.#place.remember(shown.transcript.isEmpty ? undefined : shown);
    for (const session of this.#sessions.values()) {
      if (session === shown || session.isRunning) continue;
      this.#sessions.delete(session.id);
      // Closing only frees memory, which a lost connection has done too.
      this.#connection?.agent.request("session/close", { sessionId: session.id }).catch(() => {});
    }
    this.emit("reset");
    this.emit("status");
  }

  #warnOfOtherRoot({ root, transcript }: Session): void {
    const [active = root] = this.#place.roots();
    const [own, other] = [root, active].map((path) => this.#place.rootName(path));
    if (!own || !other || active === root) return;
    const text = `This session works in ${own}, and the active file is in ${other}.`;
    if (transcript.page().items.some((item) => item.kind === "notice" && item.text === text)) return;
    transcript.notice("info", text, remedies("new-session"));
  }

  #setHalt(halt: { phase: Halt; cause?: string } | undefined): void {
    const hadCause = this.#halt?.cause;
    this.#halt = halt;
    if (hadCause ?? halt?.cause) this.emit("reset");
    this.emit("status");
  }

  #inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#switching.then(step);
    this.#switching = result.catch(() => {});
    return result;
  }
}
