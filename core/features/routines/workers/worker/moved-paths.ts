import type { MovedClone } from "../../../../agent/loop/host.ts";
import type { StoredEvent } from "../../../../schema/events.ts";
import type { AnswerTo, CallName } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";

/** In a call's input, these are a file's text, which is written and matched as it is. */
const FILE_TEXTS = ["content", "old_text", "new_text"];
const PATCH_HEADER = /^(\*\*\* |--- |\+\+\+ |diff --git |rename ).*/gm;

/**
 * The journal, and so the model, the user and every approved plan, knows a run's clone by the path of its first one.
 * A later clone cannot have that path: it may be on another machine, or beside a first one in which commands still run.
 * So paths are translated where they enter and leave the worker. Each holds a random id, and so occurs nowhere by chance.
 */
export class MovedPaths implements MovedClone {
  note: string | undefined;
  readonly #stored: string;
  readonly #local: string;

  constructor(stored: string, local: string) {
    this.#stored = stored;
    this.#local = local;
  }

  toStored<Value>(value: Value): Value {
    return replaced(value, this.#local, this.#stored);
  }

  toLocalInput(input: unknown): unknown {
    if (typeof input !== "object" || input === null || Array.isArray(input)) return input;
    const translate = (name: string, value: unknown): unknown => {
      if (name === "patch" && typeof value === "string")
        return value.replace(PATCH_HEADER, (line) => this.#toLocal(line));
      return FILE_TEXTS.includes(name) ? value : this.#toLocal(value);
    };
    return Object.fromEntries(Object.entries(input).map(([name, value]) => [name, translate(name, value)]));
  }

  /** `rpc` with its paths translated. Whoever streams translates that, since it changes the offsets. */
  wrap(rpc: GatewayRpc): GatewayRpc {
    return async (name, input, signal) => {
      const answer = await rpc(name, name === "stream" || name === "change" ? input : this.toStored(input), signal);
      return this.#localAnswer(name, answer) as AnswerTo<typeof name>;
    };
  }

  #localAnswer(name: CallName, answer: unknown): unknown {
    if (name === "history") return (answer as StoredEvent[]).map((event) => this.#localEvent(event));
    return name === "terms" || name === "file" ? this.#toLocal(answer) : answer;
  }

  /** Only what the loop itself looks up on the disk. What the model is sent must stay as it was. */
  #localEvent(event: StoredEvent): StoredEvent {
    if (event.type === "tool.finished") return { ...event, edited: this.#toLocal(event.edited) };
    return event.type === "tool.proposed" ? this.#toLocal(event) : event;
  }

  #toLocal<Value>(value: Value): Value {
    return replaced(value, this.#stored, this.#local);
  }
}

function replaced<Value>(value: Value, from: string, to: string): Value {
  if (value === undefined) return value;
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const parts = JSON.stringify(value).split(inJson(from));
  return parts.length > 1 ? (JSON.parse(parts.join(inJson(to))) as Value) : value;
}
