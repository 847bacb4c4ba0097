import { type Destination, nameOf } from "../../base/http/address.ts";
import type { Exit } from "../../base/processes/child.ts";
import { type Authorization, withoutAdvice } from "../../schema/approval.ts";
import { effectOn, loopbackServices } from "../policy/host-permissions.ts";
import type { PolicyRule } from "../policy/policy.ts";
import type { CommandProcess } from "./sandbox.ts";

/** For one command, which could otherwise keep the user busy without end. */
const MAX_QUESTIONS = 8;
const MAX_NOTES = 2 * MAX_QUESTIONS;
const REFUSED = "The sandbox refused a connection to";
const DENIED = "The user was asked, and has not allowed it.";

export function isRefusal(note: string): boolean {
  return note.startsWith(REFUSED);
}

/** Whether a command may connect to a host that no rule names. */
export interface HostQuestion {
  destination: Destination;
  command: string;
  /** Set while the command runs. It aborts when the command ends. Without it, the command has failed already. */
  withdrawn?: AbortSignal;
  /** Takes nothing if the question was closed without an answer. */
  answer(authorization?: Authorization): void;
}

interface LiveRun {
  /** Somebody answers at once, so a connection can wait for that. */
  isAttended: boolean;
  /** By command: the hosts that were allowed for its next try. */
  retries: Map<string, Set<string>>;
  /** The hosts that were not allowed after a command had failed. Each question may hold up the run for minutes. */
  denied: Set<string>;
}

/** The questions of a session's commands. They wait here for its run, since only that can write to the journal. */
export class Connections {
  run: LiveRun | undefined;
  readonly #waiting: (() => void)[] = [];
  readonly #questions: HostQuestion[] = [];

  startRun(isAttended: boolean): void {
    this.run = { isAttended, retries: new Map(), denied: new Set() };
    if (!isAttended) this.#dropQuestions();
  }

  /** For a run that has been resumed. */
  restore(answers: Pick<LiveRun, "retries" | "denied">): void {
    if (this.run) Object.assign(this.run, answers);
  }

  endRun(): void {
    this.run = undefined;
    this.#waiting.length = 0;
    this.#dropQuestions();
  }

  add(question: HostQuestion): void {
    this.#questions.push(question);
    for (const wake of this.#waiting.splice(0)) wake();
  }

  nextQuestion(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** The oldest question that is still of use. While a call runs, only one that a connection waits for. */
  take(which: "waiting" | "any"): HostQuestion | undefined {
    const index = this.#questions.findIndex(({ withdrawn }) => withdrawn || which === "any");
    const [question] = index < 0 ? [] : this.#questions.splice(index, 1);
    if (!question?.withdrawn?.aborted) return question;
    question.answer();
    return this.take(which);
  }

  #dropQuestions(): void {
    for (const question of this.#questions.splice(0)) question.answer();
  }
}

/** Decides on the connections of one command: by the rules of the moment, and else by asking once for each host. */
export class ConnectionGate {
  readonly #connections: Connections;
  readonly #command: string;
  readonly #rules: () => Promise<PolicyRule[]>;
  /** The hosts that the user has allowed for this command. */
  readonly #allowed: Set<string>;
  readonly #answers = new Map<string, Promise<boolean>>();
  /** The hosts to ask about if the command fails. */
  readonly #deferred = new Map<string, Destination>();
  readonly #ended = new AbortController();
  readonly #noted = new Set<string>();
  #notes: string[] = [];

  constructor(connections: Connections, command: string, rules: () => Promise<PolicyRule[]>) {
    this.#connections = connections;
    this.#command = command;
    this.#rules = rules;
    this.#allowed = connections.run?.retries.get(command) ?? new Set();
    connections.run?.retries.delete(command);
  }

  /** The servers on this machine that are allowed. Programs reach those without the proxy. */
  async localServices(): Promise<Destination[]> {
    const once = [...this.#allowed].map((pattern): PolicyRule => ({ effect: "allow", kind: "host", pattern }));
    return loopbackServices([...(await this.#rules()), ...once]);
  }

  /** It may wait for the user. */
  async admits(destination: Destination): Promise<boolean> {
    const host = nameOf(destination);
    const effect = effectOn(destination, await this.#rules());
    if (effect === "deny") return this.#refuse(host, "A rule denies it.");
    if (effect === "allow" || this.#allowed.has(host)) return true;
    const { run } = this.#connections;
    const answer = this.#answers.get(host);
    // Between runs, a question that is still open would not be answered.
    if (answer) return run ? answer : false;

    if (run?.denied.has(host)) return this.#refuse(host, DENIED);
    if (this.#answers.size + this.#deferred.size >= MAX_QUESTIONS && !this.#deferred.has(host)) {
      return this.#refuse(host, `No rule allows it, and one command may ask about only ${MAX_QUESTIONS} hosts.`);
    }
    if (!run) {
      void this.#ask(destination);
      return this.#refuse(host, "No rule allowed it, and the user can be asked only during a run.");
    }
    if (run.isAttended) return this.#ask(destination);
    this.#deferred.set(host, destination);
    return this.#refuse(host, "No rule allows it. The user is asked only if the command fails.");
  }

  /** Adds the refusals to the command's notes, and closes its questions at its end. */
  follow(child: CommandProcess, hasFailed: (exit: Exit) => boolean): CommandProcess {
    const notes = (this.#notes = child.notes ?? []);
    const ended = child.ended
      .finally(() => this.#ended.abort())
      .then((exit) => {
        if (hasFailed(exit)) this.#askAfterFailure(this.#deferred.values());
        return exit;
      });
    return { ...child, ended, notes };
  }

  /** For a command that has failed to reach these servers on this machine. */
  async askAboutLocal(servers: Destination[]): Promise<void> {
    for (const server of servers.slice(0, MAX_QUESTIONS)) {
      const host = nameOf(server);
      const effect = effectOn(server, await this.#rules());
      if (effect === "allow" || this.#allowed.has(host)) continue;
      if (effect === "deny") this.#refuse(host, "A rule denies it.");
      else if (this.#connections.run?.denied.has(host)) this.#refuse(host, DENIED);
      else {
        this.#refuse(host, "That is a server of the user's, outside the sandbox. The user is asked about it.");
        this.#askAfterFailure([server]);
      }
    }
  }

  #ask(destination: Destination): Promise<boolean> {
    const host = nameOf(destination);
    const answer = new Promise<Authorization | undefined>((resolve) => {
      this.#connections.add({ destination, command: this.#command, withdrawn: this.#ended.signal, answer: resolve });
    }).then((authorization) => {
      if (authorization?.allowed) this.#allowed.add(host);
      // The advice is meant for a whole call, and the command has run.
      if (authorization)
        return authorization.allowed || this.#refuse(host, withoutAdvice(authorization.message).replaceAll("\n", " "));
      // A background command may ask again in the next run.
      this.#answers.delete(host);
      return this.#refuse(host, "The command or its run ended before the user had answered.");
    });
    this.#answers.set(host, answer);
    return answer;
  }

  #askAfterFailure(destinations: Iterable<Destination>): void {
    const { run } = this.#connections;
    if (!run) return;
    for (const destination of destinations) {
      const host = nameOf(destination);
      const answer = (authorization?: Authorization): void => {
        // The next try also needs the hosts that this one had.
        if (authorization?.allowed) run.retries.set(this.#command, this.#allowed.add(host));
        else run.denied.add(host);
      };
      this.#connections.add({ destination, command: this.#command, answer });
    }
  }

  #refuse(host: string, cause: string): false {
    const note = `${REFUSED} ${host}. ${cause}`;
    if (this.#noted.has(note) || this.#noted.size >= MAX_NOTES) return false;
    this.#noted.add(note);
    this.#notes.push(note);
    return false;
  }
}
