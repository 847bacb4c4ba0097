import { createHash } from "node:crypto";
import type { RunHost } from "../../agent/loop/host.ts";
import { builtInTools } from "../../agent/tools/built-in.ts";
import type { Tool } from "../../agent/tools/tool.ts";
import { PalyraError } from "../../base/errors.ts";
import type { EventOf, SessionEvent, StoredEvent } from "../../schema/events.ts";
import type { Message, Model, ModelRequest, Reply, ReplyPart } from "../../schema/model.ts";
import { AlreadyApplied } from "../../services/workspace/patch/errors.ts";
import type { Case, RequestDigest } from "./case-file.ts";
import { describeStep, Divergence, EndOfRecording, type Recording } from "./recording.ts";

type Part = Pick<ModelRequest, "system" | "tools"> | Message;

/** Stands in for the journal, the model and the tools, and throws where the loop departs from the recording. */
export class Player {
  /** Of the requests that the loop has made. */
  readonly digests: RequestDigest[] = [];
  calls = 0;
  readonly #recording: Recording;
  readonly #expected: RequestDigest[];
  readonly #journal: StoredEvent[];
  #lastRequest: string[] = [];

  constructor(recording: Recording, { before, requests }: Case) {
    this.#recording = recording;
    this.#expected = requests;
    this.#journal = before.map((event, index) => ({ ...event, seq: index + 1 }));
    this.feed("user.message");
  }

  readonly host: RunHost = {
    history: async (afterSeq) => this.#journal.slice(afterSeq),
    append: async (_, event) => this.#append(event),
    stream: async () => {},
    onlyReads: async () => false,
    hostRules: async () => [],
    effectiveMode: async () => ({ mode: "ask" }),
    authorize: async (proposal) => {
      this.#append({ type: "tool.proposed", ...proposal, approval_required: false });
      const result = this.#nextResult();
      if (result?.status === "queued") return { allowed: false, status: "queued", message: result.output };
      return result?.status === "denied"
        ? { allowed: false, message: result.output }
        : { allowed: true, read_only: true };
    },
    reserve: async () => ({ outcome: "granted", warnings: [] }),
    settle: async () => {},
    admitInputs: async () => this.feed("user.message"),
    closeInputs: async () => {},
    recall: () => Promise.reject(new Error("A replay has no notes.")),
    remember: () => Promise.reject(new Error("A replay has no notes.")),
    routine: () => Promise.reject(new Error("A replay has no routines.")),
    describeTasks: () => Promise.reject(new Error("A replay has no tasks.")),
    startTasks: () => Promise.reject(new Error("A replay has no tasks.")),
    listTasks: () => Promise.reject(new Error("A replay has no tasks.")),
    addressee: () => Promise.reject(new Error("A replay has no channels.")),
    sendMessage: () => Promise.reject(new Error("A replay has no channels.")),
    nodes: () => Promise.reject(new Error("A replay has no devices.")),
    invokeNode: () => Promise.reject(new Error("A replay has no devices.")),
  };

  readonly model: Model = {
    name: "case/recorded",
    limits: async () => ({ contextWindow: Infinity, maxOutputTokens: null }),
    cost: async () => null,
    reply: async (request, emit) => this.#reply(request, emit),
  };

  /** Moves the recording's next inputs into the journal. */
  feed(upTo?: "user.message"): void {
    for (const event of this.#recording.takeInputs(upTo)) this.#store(event);
  }

  /** It checks its input as the real tool of that name does today, and gives the recorded result. */
  tool(name: string): Tool {
    const real = builtInTools.find((tool) => tool.name === name);
    return {
      name,
      spec: () => ({ name, description: "", parameters: {} }),
      plan: async (input) => {
        real?.check?.(input);
        const proposal = this.#recording.rest.find((step) => step.type === "tool.proposed");
        const { status, output = "", exit_code: exitCode } = this.#nextResult() ?? {};
        if (!proposal?.action)
          throw status === "completed" ? new AlreadyApplied(output) : new PalyraError("invalid", output);
        const { title, action } = proposal;
        const endsRun = action.type === "question" && !proposal.approval_required;
        const result = { output, exitCode, failed: status !== "completed", endsRun };
        return { title, action, execute: async () => result };
      },
    };
  }

  #nextResult(): EventOf<"tool.finished"> | undefined {
    return this.#recording.rest.find((step) => step.type === "tool.finished");
  }

  #append(event: SessionEvent): void {
    // The recording has it too, as an input.
    if (event.type === "context") return;
    if (event.type === "tool.proposed" || event.type === "tool.finished") this.#compare(event);
    this.#store(event);
  }

  #compare(event: EventOf<"tool.proposed" | "tool.finished">): void {
    this.feed();
    const replayed = describeStep(event);
    const step = this.#recording.take(event.type, replayed);
    if (step.type === "tool.finished" && step.status === "interrupted") throw new EndOfRecording();
    if (describeStep(step) !== replayed) throw new Divergence(step.seq, describeStep(step), replayed);
    if (event.type === "tool.finished") this.calls++;
  }

  #store(event: SessionEvent): void {
    const { run_id, at } = this.#recording.outcome;
    this.#journal.push({ ...event, seq: this.#journal.length + 1, run_id, at });
  }

  #reply({ system, tools, messages }: ModelRequest, emit: (part: ReplyPart) => void): Reply {
    const { seq, parts, calls, usage } = this.#recording.take("assistant.message", "a request to the model");
    this.#compareRequest(seq, [{ system, tools }, ...messages]);
    for (const part of parts) emit(part);
    return { calls, usage, stop: this.#stopOf(calls.length > 0) };
  }

  /** The journal does not say why a reply ended, but what follows it shows that. */
  #stopOf(hasCalls: boolean): Reply["stop"] {
    const { rest, outcome } = this.#recording;
    const isLast = !rest.some(({ type }) => type === "assistant.message");
    if (isLast && outcome.limit && outcome.limit !== "max_steps") return outcome.limit;
    return hasCalls || isLast || rest[0]?.type === "user.message" ? "end" : "pause";
  }

  #compareRequest(seq: number, parts: Part[]): void {
    const previous = this.#lastRequest;
    const digests = (this.#lastRequest = parts.map(digestOf));
    const changedAt = digests.findIndex((digest, index) => digest !== previous[index]);
    const kept = changedAt < 0 ? digests.length : changedAt;
    const recorded = this.#expected[this.digests.length];
    this.digests.push({ kept, added: digests.slice(kept) });
    if (!recorded) return;

    const expected = [...previous.slice(0, recorded.kept), ...recorded.added];
    const at = [...digests, undefined].findIndex((digest, index) => digest !== expected[index]);
    if (at < 0) return;
    const place = at === 0 ? "system prompt or tool list" : `message ${at}`;
    const request = `request ${this.digests.length}`;
    throw new Divergence(seq, `another ${place} in ${request}`, `${place}: ${JSON.stringify(parts[at] ?? "none")}`);
  }
}

function digestOf(part: Part): string {
  return createHash("sha256").update(JSON.stringify(part)).digest("hex").slice(0, 12);
}
