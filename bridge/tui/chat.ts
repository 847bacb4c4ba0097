import { assertKnownCommand } from "../../core/app/commands.ts";
import type { Gateway } from "../../core/app/gateway.ts";
import { printable } from "../../core/base/text.ts";
import { describeConnection, describeLink } from "../link.ts";
import { VERSION } from "../version.ts";
import { type CommandContext, commandIn, isExit, listCommands, nextMode } from "./commands.ts";
import type { OpenedSession } from "../cli/agent/worktree.ts";
import { Conversation } from "./conversation.ts";
import { Completion } from "./input/completion.ts";
import { Screen } from "./screen.ts";
import type { ScrollbackTui } from "./scrollback.ts";
import { bold, warning } from "./theme.ts";
import { Transcript } from "./transcript/transcript.ts";

export interface ChatHost {
  gateway: Gateway;
  tui: ScrollbackTui;
  env: NodeJS.ProcessEnv;
  /** Opens that session or, without an id, a new one. */
  openSession(id?: string): Promise<OpenedSession>;
  leave(): void;
  fail(error: unknown): void;
}

/** Does what the user asks for, in the order in which they asked. */
export class Chat {
  readonly screen: Screen;
  readonly #host: ChatHost;
  #conversation: Conversation;
  #queue = Promise.resolve();
  #isClosed = false;
  #isConnected = true;

  constructor(host: ChatHost, session: OpenedSession) {
    this.#host = host;
    this.screen = new Screen(host.tui, {
      submit: (text) => this.#submit(text),
      stop: () => this.#enqueue(() => this.#conversation.stop()),
      nextMode: () => this.#enqueue(() => nextMode(this.#context())),
      leave: () => host.leave(),
    });
    this.#conversation = this.#show(session);
    host.gateway.link?.onChange((isConnected) => {
      this.#isConnected = isConnected;
      this.screen.transcript.note(describeConnection(isConnected), warning);
      this.screen.redraw();
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#conversation.close();
    this.screen.close();
  }

  #show(session: OpenedSession): Conversation {
    const { gateway } = this.#host;
    const { screen } = this;
    screen.transcript = new Transcript(session.cwd);
    screen.transcript.note(`Palyra ${VERSION} in ${session.cwd}`, bold);
    if (session.notice) screen.transcript.note(session.notice);
    screen.transcript.note("/help lists the commands · @ attaches a file · ! runs a command");
    if (gateway.link) screen.transcript.note(describeLink(gateway.link));
    screen.editor.setAutocompleteProvider(
      new Completion(session.cwd, {
        commands: () => this.#orNone(listCommands(gateway, session.id)),
        files: () => this.#orNone(this.#listFiles(session.cwd)),
      }),
    );
    const conversation = new Conversation(gateway, screen, session);
    this.#enqueue(() => gateway.attach(session.id));
    this.#enqueue(async () => {
      const { model } = await gateway.call("models.choices", { session_id: session.id });
      if (!model) screen.transcript.note("No model is ready. Leave, and run palyra setup.", warning);
    });
    conversation.follow().catch((error: unknown) => this.#host.fail(error));
    return conversation;
  }

  async #listFiles(root: string): Promise<string[]> {
    const { listFiles } = await import("../../core/app/user-programs.ts");
    return listFiles(root, this.#host.env);
  }

  async #orNone<Item>(listing: Promise<Item[]>): Promise<Item[]> {
    try {
      return await listing;
    } catch (error) {
      this.screen.complain(error);
      return [];
    }
  }

  #submit(text: string): void {
    if (!text) return;
    const { editor } = this.screen;
    editor.addToHistory(printable(text));
    if (!this.#isConnected) return this.#holdBack(text);
    this.#enqueue(async () => {
      const command = commandIn(text);
      if (command) return command(this.#context());
      if (/^!\s*\S/.test(text)) {
        // Not awaited, so that Esc does not queue behind it.
        const running = this.#conversation.runOwn(text.slice(1).trim(), this.#host.env);
        return void running.catch((error: unknown) => this.screen.complain(error));
      }
      await this.#send(text).catch((error: unknown) => {
        if (!editor.getText()) editor.setText(printable(text));
        throw error;
      });
    });
  }

  async #send(text: string): Promise<void> {
    const { id, cwd } = this.#conversation.session;
    // The gateway checks too, but would suggest none of the terminal's own commands.
    await assertKnownCommand([{ type: "text", text }], cwd, () => listCommands(this.#host.gateway, id));
    await this.#conversation.send(text);
  }

  /** A request would wait out of sight for the gateway, with all that is typed later queued behind it. */
  #holdBack(text: string): void {
    if (isExit(text)) return this.#host.leave();
    this.screen.editor.setText(printable(text));
    this.screen.transcript.note("Not sent: the gateway is not back yet.", warning);
    this.screen.redraw();
  }

  #enqueue(work: () => void | Promise<void>): void {
    this.#queue = this.#queue
      .then(() => (this.#isClosed ? undefined : work()))
      .then(
        () => this.screen.redraw(),
        (error: unknown) => this.screen.complain(error),
      );
  }

  #context(): CommandContext {
    const open = async (id?: string): Promise<void> => {
      this.#conversation.assertCanLeave();
      const session = await this.#host.openSession(id);
      if (this.#isClosed) return;
      const left = this.#conversation;
      left.close();
      this.#conversation = this.#show(session);
      this.#host.tui.renderAll();
      // Before the next session's servers start, which may want the same port or file.
      await this.#host.gateway.detach(left.session.id);
    };
    const leave = (): void => this.#host.leave();
    return { gateway: this.#host.gateway, screen: this.screen, conversation: this.#conversation, open, leave };
  }
}
