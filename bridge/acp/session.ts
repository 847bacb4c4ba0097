import type { PromptResponse, SessionUpdate } from "@agentclientprotocol/sdk";
import { isUnknownCommand } from "../../core/app/commands.ts";
import { PalyraError } from "../../core/base/errors.ts";
import type { Cursor, RunOutcome, Update } from "../../core/schema/events.ts";
import type { PromptInput } from "../../core/schema/run-request.ts";
import { OFFER_TO_CONTINUE } from "../../core/schema/slash-commands.ts";
import { describeConnection, describeIgnoredServers, describeLink } from "../link.ts";
import { editorBuffers } from "./editor.ts";
import { elicitReply, openQuestions } from "./elicitation.ts";
import { GatewayRun } from "./gateway-run.ts";
import type { RunFinishedNotification, RunStartedNotification } from "./palyra-methods.ts";
import { type Peers, sendUpdate } from "./peers.ts";
import { askPermission, type Question } from "./permission.ts";
import { Pickers } from "./pickers.ts";
import { Turn } from "./turn.ts";
import { SessionMapper } from "./updates.ts";

/** Zed drops updates for a session until it has registered it, which can be a moment after our response. */
const SETTLED_MS = 100;
const COMMANDS_SENT_AFTER_MS = [0, SETTLED_MS];
const STEP_ENDS: Update["type"][] = ["assistant.message", "tool.proposed", "run.finished"];

/**
 * A session that the client has open. One loop sends it the journal in order, whichever process writes it, and a
 * prompt is answered when that loop reaches the end of its run. So the answer is always the turn's last frame.
 */
export class AcpSession {
  readonly pickers: Pickers;
  /** The editor's MCP servers that a gateway does not start. The user is told of them with the next run. */
  ignoredServers: string[] = [];
  readonly #id: string;
  readonly #peers: Peers;
  /** The first is running. Any others wait behind a cancel. */
  readonly #turns: Turn[] = [];
  /** Only under a gateway. */
  readonly #foreign: GatewayRun | undefined;
  #mapper: SessionMapper;
  #cursor: Cursor;
  #following: { stop: AbortController; stopped: Promise<void> } | undefined;
  #question: AbortController | undefined;
  #timers: NodeJS.Timeout[] = [];
  #introduced = false;
  #arePickersStale = false;

  /** It shows what is stored after `end`. */
  constructor(id: string, peers: Peers, end: Cursor) {
    this.pickers = new Pickers(id, peers);
    this.#id = id;
    this.#peers = peers;
    this.#foreign = peers.gateway.link && new GatewayRun(id, peers);
    this.#cursor = end;
    this.#mapper = new SessionMapper(id, peers.capabilities, end.seq === 0);
  }

  /** Call it last before the response that opens the session, which the first updates must follow. */
  goLive(): void {
    this.#follow();
    const sendCommands = (): void => void this.#sendCommands().catch(() => {});
    this.#timers = COMMANDS_SENT_AFTER_MS.map((ms) => setTimeout(sendCommands, ms));
    this.#timers.push(setTimeout(() => this.#turns[0] ?? this.#foreign?.ask(this.#mapper), SETTLED_MS));
  }

  /** Palyra's own extension shows a button for a run that it sees end as interrupted. */
  offerToContinue(wasReplayed: boolean): void {
    if (wasReplayed && this.#peers.capabilities._meta?.palyra) return;
    const offer = (): void => void (this.#turns[0] ?? this.#notify(OFFER_TO_CONTINUE).catch(() => {}));
    this.#timers.push(setTimeout(offer, SETTLED_MS));
  }

  /** Sends the conversation from `start`, and resolves once the client has all of it. */
  async replay(start: Cursor): Promise<void> {
    if (this.#turns[0]) throw new PalyraError("precondition", "This session is open here already, and is running.");
    await this.#stopFollowing();
    this.#cursor = start;
    this.#mapper = new SessionMapper(this.#id, this.#peers.capabilities, true);
    let usage: SessionUpdate | undefined;
    for await (const update of this.#watch(false, this.#peers.closed)) {
      // Of all the replies' usage, only the last is news.
      if (update.type === "assistant.message") usage = this.#mapper.map(update)[0]?.update ?? usage;
      else await this.#show(update);
      if (update.type === "compaction.finished") usage = undefined;
      this.#foreign?.follow(update);
      this.#cursor = update.cursor;
    }
    if (usage) await this.#send(usage);
  }

  async prompt(prompt: PromptInput, requestCancelled: AbortSignal): Promise<PromptResponse> {
    const previous = this.#turns.at(-1);
    if (previous && !previous.cancelled.signal.aborted) {
      throw new PalyraError("precondition", "This session is busy. Wait for its run, or cancel it.");
    }
    const turn = new Turn();
    this.#turns.push(turn);
    void turn.over.then(() => this.#turns.splice(this.#turns.indexOf(turn), 1));
    // The SDK also aborts requests when the client goes away, which is an interruption and not the user's choice.
    requestCancelled.addEventListener("abort", () => {
      if (!this.#peers.closed.aborted) turn.cancelled.abort();
    });

    // A client may send the next prompt right behind its cancel.
    if (previous) await previous.over;
    this.#follow();
    turn.starting = this.#start(turn, prompt)
      .catch((error: unknown) => this.#explainUnknownCommand(turn, error))
      .catch(turn.fail);
    return turn.response();
  }

  async steer(prompt: PromptInput): Promise<void> {
    const [turn] = this.#turns;
    await turn?.starting;
    const runId = turn ? turn.runId : this.#foreign?.id;
    if (!runId) throw new PalyraError("precondition", "Nothing is running. Send the message as a prompt.");
    await this.#peers.gateway.steer(runId, prompt);
  }

  cancel(): void {
    if (this.#turns.length === 0) this.#foreign?.cancel();
    for (const turn of this.#turns) turn.cancelled.abort();
  }

  async close(): Promise<void> {
    this.#foreign?.withdraw();
    for (const turn of this.#turns) turn.cancelled.abort();
    await this.#turns.at(-1)?.over;
    await this.#stopFollowing();
  }

  async #start(turn: Turn, prompt: PromptInput): Promise<void> {
    const { gateway } = this.#peers;
    const { signal } = turn.cancelled;
    const editor = editorBuffers(this.#peers, this.#id, signal);
    const { run_id } = await gateway.startRun({ session_id: this.#id, prompt }, editor);
    turn.runId = run_id;
    const cancel = (): void => void gateway.cancel(run_id).catch(turn.fail);
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel);
  }

  /** An editor shows an error as a fault of the agent, and this is only a typing mistake. */
  async #explainUnknownCommand(turn: Turn, error: unknown): Promise<void> {
    if (!isUnknownCommand(error)) throw error;
    await this.#notify(error.message);
    turn.end({ status: "done" });
  }

  /** After a failure, the next prompt starts the loop again from its cursor. */
  #follow(): void {
    if (this.#following) return;
    const stop = new AbortController();
    const stopListening = this.#peers.gateway.link?.onChange((isConnected) => {
      this.#notify(describeConnection(isConnected)).catch(() => {});
    });
    const stopped = this.#relay(AbortSignal.any([stop.signal, this.#peers.closed]))
      .catch((error: unknown) => this.#turns[0]?.fail(error))
      .finally(() => {
        stopListening?.();
        this.#following = undefined;
      });
    this.#following = { stop, stopped };
  }

  async #stopFollowing(): Promise<void> {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#following?.stop.abort();
    await this.#following?.stopped;
  }

  #watch(follow: boolean, signal: AbortSignal): AsyncIterable<Update> {
    return this.#peers.gateway.watch({ session_id: this.#id, after: this.#cursor, follow }, signal);
  }

  async #relay(signal: AbortSignal): Promise<void> {
    for await (const update of this.#watch(true, signal)) {
      const [turn] = this.#turns;
      // Until the gateway has answered, there is no telling whether this is the client's own run.
      if (turn && !turn.runId) await turn.starting;
      if (update.type === "run.started") {
        await this.#announce();
        if (this.ignoredServers.length > 0) await this.#notify(describeIgnoredServers(this.ignoredServers.splice(0)));
      }
      if (this.#arePickersStale && STEP_ENDS.includes(update.type)) {
        this.#arePickersStale = false;
        // The settings may be half edited by now. That is for the run to report, if it needs them.
        await this.pickers.refresh().catch(() => {});
      }
      this.#foreign?.follow(update);
      if (turn?.runId === update.run_id) await this.#showOwn(turn, update);
      else await this.#show(update).then(() => this.#foreign?.ask(this.#mapper));
      this.#cursor = update.cursor;
    }
  }

  async #announce(): Promise<void> {
    // After the first run, looking for a change that was made elsewhere does not hold up the answer.
    this.#arePickersStale = this.#introduced;
    if (this.#introduced) return;
    this.#introduced = true;
    await this.pickers.refresh();
    const { title } = await this.#peers.gateway.call("sessions.show", { id: this.#id });
    await this.#send({ sessionUpdate: "session_info_update", title });
    for (const timer of this.#timers) clearTimeout(timer);
    await this.#sendCommands();
    const { link } = this.#peers.gateway;
    if (link) await this.#notify(describeLink(link));
  }

  /** For what concerns this client alone, and so is not in the journal. */
  #notify(text: string): Promise<void> {
    return this.#send(this.#mapper.notice("info", text));
  }

  async #sendCommands(): Promise<void> {
    const { items } = await this.#peers.gateway.call("sessions.commands", { id: this.#id });
    await this.#send({ sessionUpdate: "available_commands_update", availableCommands: items });
  }

  /** The client has its own prompts already, is asked for its own approvals, and gets the outcome as the response. */
  async #showOwn(turn: Turn, update: Update): Promise<void> {
    if (update.type === "approval.resolved") this.#question?.abort();
    turn.questions = openQuestions(turn.questions, update);
    if (update.type === "user.message") return;
    if (update.type === "run.finished") {
      await this.#markFinished(update);
      const canAsk = update.status === "done" && this.#peers.capabilities.elicitation?.form;
      return canAsk && turn.questions.length > 0 ? void this.#elicit(turn, update).catch(turn.fail) : turn.end(update);
    }
    await this.#show(update);
    if (update.type === "approval.resolved") await this.pickers.refresh();

    if (update.type !== "approval.requested") return;
    const toolCall = this.#mapper.card(update.call_id);
    if (!toolCall || turn.cancelled.signal.aborted) return;
    this.#question = new AbortController();
    void this.#ask(turn, { sessionId: this.#id, request: update, toolCall, withdrawn: this.#question.signal });
  }

  /** A reply starts another run, within the same prompt. */
  async #elicit(turn: Turn, outcome: RunOutcome): Promise<void> {
    const text = await elicitReply(this.#peers, this.#id, turn.questions, turn.cancelled.signal);
    if (text === undefined) return turn.end(outcome);
    await this.#send({ sessionUpdate: "user_message_chunk", content: { type: "text", text } });
    turn.runId = undefined;
    turn.starting = this.#start(turn, [{ type: "text", text }]).catch(turn.fail);
  }

  async #ask(turn: Turn, question: Question): Promise<void> {
    try {
      if ((await askPermission(this.#peers, question)) === "answered") return;
    } catch (error) {
      turn.fail(error);
    }
    turn.cancelled.abort();
  }

  async #show(update: Update): Promise<void> {
    for (const mapped of this.#mapper.map(update)) await sendUpdate(this.#peers, mapped.sessionId, mapped.update);
    if (update.type === "run.started") await this.#markStarted();
    if (update.type === "run.finished") await this.#markFinished(update);
  }

  async #markStarted(): Promise<void> {
    if (!this.#foreign || !this.#peers.capabilities._meta?.palyra) return;
    await this.#peers.client.notify("_palyra/run_started", { sessionId: this.#id } satisfies RunStartedNotification);
  }

  async #markFinished({ run_id: runId, status }: Update & { type: "run.finished" }): Promise<void> {
    if (!this.#peers.capabilities._meta?.palyra || !runId) return;
    const notification: RunFinishedNotification = { sessionId: this.#id, runId, status };
    await this.#peers.client.notify("_palyra/run_finished", notification);
  }

  #send(update: SessionUpdate): Promise<void> {
    return sendUpdate(this.#peers, this.#id, update);
  }
}
