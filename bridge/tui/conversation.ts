import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError, toFailure } from "../../core/base/errors.ts";
import { printable } from "../../core/base/text.ts";
import { usageAfter } from "../../core/schema/compaction.ts";
import type { Cursor, Prompt, Update } from "../../core/schema/events.ts";
import type { Usage } from "../../core/schema/model.ts";
import { OFFER_TO_CONTINUE, slashCommandOf } from "../../core/schema/slash-commands.ts";
import { threadMark } from "../../core/schema/transcript.ts";
import { answerApproval } from "../answer-approval.ts";
import type { OpenedSession } from "../cli/agent/worktree.ts";
import { linksIn } from "./input/completion.ts";
import type { Message, Screen } from "./screen.ts";
import { addUsage } from "./status.ts";
import { typedText } from "./transcript/draw.ts";
import type { OwnCommand } from "./transcript/entry.ts";

/** The session that is on the screen. One loop shows its journal, whichever process writes it. */
export class Conversation {
  readonly session: OpenedSession;
  readonly #gateway: Gateway;
  readonly #screen: Screen;
  readonly #closed = new AbortController();
  #runId: string | undefined;
  #startedHere: string | undefined;
  #lastFinished: string | null = null;
  #ownCommand: AbortController | undefined;
  /** What the user's own commands printed since the last prompt. */
  readonly #reports: Prompt = [];
  #usage: Usage | undefined;

  constructor(gateway: Gateway, screen: Screen, session: OpenedSession) {
    this.session = session;
    this.#gateway = gateway;
    this.#screen = screen;
  }

  /** Replays the session, and then follows it until it is closed. */
  async follow(): Promise<void> {
    let cursor = this.session.start;
    for await (const update of this.#watch(cursor, false)) {
      if (update.type === "user.message") this.#screen.editor.addToHistory(typedText(update.prompt));
      this.#show(update);
      cursor = update.cursor;
    }
    const offers = this.session.was_interrupted && !this.#runId && !this.#closed.signal.aborted;
    if (offers) this.#screen.transcript.note(OFFER_TO_CONTINUE);
    if (!this.#closed.signal.aborted) await this.#refreshIfPossible();
    for await (const update of this.#watch(cursor, true)) {
      this.#show(update);
      const ended = update.type === "run.finished" && update.status !== "cancelled";
      if (ended || update.type === "approval.requested") this.#screen.ring();
      if (ended && update.status === "interrupted") this.#screen.transcript.note(OFFER_TO_CONTINUE);
      if (update.type === "run.finished") await this.#deliverHeld();
      // A run may change the mode, and so may another process.
      if (ended || update.type === "run.started" || update.type === "tool.finished") await this.#refreshIfPossible();
      this.#screen.redraw();
    }
  }

  async refreshStatus(): Promise<void> {
    const session_id = this.session.id;
    const { mode } = await this.#gateway.call("modes.show", { session_id });
    const { model } = await this.#gateway.call("models.choices", { session_id });
    this.#screen.status = { mode, model, usage: this.#usage };
    this.#screen.redraw();
  }

  /** Starts a run, or steers the one that is going. A message that is too late for that waits for its end. */
  async send(text: string): Promise<void> {
    const reports = [...this.#reports];
    const typed: Prompt = [{ type: "text", text }];
    const command = slashCommandOf(typed);
    if (command && this.#runId) throw new PalyraError("precondition", `Stop the run with Esc before /${command.name}.`);
    const prompt = command ? typed : [...typed, ...linksIn(text, this.session.cwd), ...reports];
    await this.#deliver({ text, prompt });
    if (!command) this.#reports.splice(0, reports.length);
  }

  async runOwn(command: string, env: NodeJS.ProcessEnv): Promise<void> {
    if (this.#ownCommand) throw new PalyraError("precondition", "Your last command is still running. Esc stops it.");
    const { transcript } = this.#screen;
    const entry: OwnCommand = { type: "own", text: command, status: "running", output: "" };
    const show = (text: string): void => {
      entry.output += text;
      transcript.put(entry);
    };
    const { signal } = (this.#ownCommand = new AbortController());
    transcript.put(entry);
    this.#screen.setBusy(true);
    try {
      const { runOwnCommand } = await import("../../core/app/user-programs.ts");
      const { report, problem } = await runOwnCommand({ command, session: this.session, signal, show }, env);
      this.#reports.push(report);
      entry.problem = problem;
    } catch (error) {
      entry.problem = toFailure(error).message;
    }
    entry.status = entry.problem ? "failed" : "completed";
    transcript.put(entry);
    this.#ownCommand = undefined;
    if (!this.#closed.signal.aborted) this.#setRun(this.#runId);
  }

  async stop(): Promise<void> {
    if (this.#ownCommand) this.#ownCommand.abort();
    else if (this.#runId) await this.#gateway.cancel(this.#runId);
  }

  /** A run of this process must not go on out of sight, and a message that waits must not be lost. */
  assertCanLeave(): void {
    const hasOwnRun = this.#runId !== undefined && this.#runId === this.#startedHere;
    if (!this.#ownCommand && !hasOwnRun && this.#screen.held.length === 0) return;
    throw new PalyraError("precondition", "This session is busy. Wait, or stop it with Esc.");
  }

  close(): void {
    this.#closed.abort();
    this.#ownCommand?.abort();
    this.#screen.withdrawQuestion();
    this.#screen.steering = [];
    this.#screen.setBusy(false);
  }

  /** Settings that are broken for now must not end the chat. The run, or the next prompt, reports them. */
  async #refreshIfPossible(): Promise<void> {
    await this.refreshStatus().catch((error: unknown) => {
      if (toFailure(error).kind === "internal") throw error;
    });
  }

  async #deliver(message: Message): Promise<void> {
    if (await this.#steer(message)) return;
    if (this.#runId) return void this.#screen.held.push(message);
    const { run_id } = await this.#gateway.startRun({ session_id: this.session.id, prompt: message.prompt });
    this.#startedHere = run_id;
    if (run_id !== this.#lastFinished) this.#setRun(run_id);
  }

  /** One that cannot be sent goes back to the editor. */
  async #deliverHeld(): Promise<void> {
    const screen = this.#screen;
    for (const message of screen.held.splice(0)) {
      await this.#deliver(message).catch((error: unknown) => {
        screen.editor.setText([screen.editor.getText(), printable(message.text)].filter(Boolean).join("\n"));
        screen.complain(error);
      });
    }
  }

  /** Returns false if there is no run, or if it will not ask the model again. */
  async #steer({ text, prompt }: Message): Promise<boolean> {
    if (!this.#runId) return false;
    this.#screen.steering.push(text);
    try {
      await this.#gateway.steer(this.#runId, prompt);
      return true;
    } catch (error) {
      this.#screen.steering.pop();
      if (toFailure(error).kind === "precondition") return false;
      throw error;
    }
  }

  #watch(after: Cursor, follow: boolean): AsyncIterable<Update> {
    return this.#gateway.watch({ session_id: this.session.id, after, follow }, this.#closed.signal);
  }

  #show(update: Update): void {
    if (this.#closed.signal.aborted) return;
    const screen = this.#screen;
    const change = screen.transcript.show(update);
    if (update.type === "run.started") this.#setRun(update.run_id ?? undefined);
    if (update.type === "user.message") screen.steering.shift();
    const usage = usageIn(update);
    if (usage) {
      // A subagent costs money, but takes no room in the session's context.
      const context = (change?.item.thread && this.#usage) || usage;
      this.#usage = addUsage(this.#usage, { ...context, cost_usd: usage.cost_usd });
    }
    if (update.type === "approval.resolved") screen.withdrawQuestion();
    if (update.type === "approval.requested") {
      // The explorer that asks may have scrolled out of view.
      const summary = (change ? threadMark(change.item) : "") + update.summary;
      screen.ask({ ...update, summary }, (answer) => {
        answerApproval(this.#gateway, answer).catch((error: unknown) => screen.complain(error));
      });
    }
    if (update.type !== "run.finished") return;
    this.#lastFinished = update.run_id;
    if (update.run_id === this.#runId) this.#setRun(undefined);
  }

  #setRun(runId: string | undefined): void {
    this.#runId = runId;
    this.#screen.setBusy(runId !== undefined || this.#ownCommand !== undefined);
  }
}

function usageIn(update: Update): Usage | undefined {
  if (update.type === "compaction.finished") return usageAfter(update);
  return update.type === "assistant.message" ? update.usage : undefined;
}
