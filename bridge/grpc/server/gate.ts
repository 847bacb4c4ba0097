import { type Metadata, ServerInterceptingCall, type ServerInterceptor, status } from "@grpc/grpc-js";
import type { Clock } from "../../../core/base/clock.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import type { Caller } from "../../../core/schema/caller.ts";
import { OverLimit, toStatus } from "../status.ts";
import type { Metrics } from "./metrics.ts";

/** A probe learns only whether the gateway is up, and many cannot send a token. */
const HEALTH = "/grpc.health.v1.Health/";

export function callerOf(logins: Logins, headers: Metadata, peer: string): Caller {
  return logins.admit(headers.get("authorization")[0]?.toString(), peer.replace(/:\d+$/, ""));
}

/** Admits a call by its headers, before any of its body is read, and counts it. */
export function gate(logins: Logins, maxStreams: number, metrics: Metrics): ServerInterceptor {
  const open = new Map<string, number>();
  const count = (principal: string, step: number): void => {
    open.set(principal, (open.get(principal) ?? 0) + step);
    metrics.openCalls.inc(step);
  };

  return ({ path }, call) => {
    const method = path.slice(path.lastIndexOf(".") + 1);
    const started = performance.now();
    let admitted: string | undefined;
    const admit = (headers: Metadata): void => {
      const caller = path.startsWith(HEALTH) ? undefined : callerOf(logins, headers, call.getPeer());
      const principal = caller?.principal ?? "";
      // Workers share a token, and a call that is turned away would fail a run.
      if (caller?.access !== "worker" && (open.get(principal) ?? 0) >= maxStreams) {
        const wayOut = "Close some, or raise max_streams under [gateway] on its machine.";
        throw new OverLimit("precondition", `This token has ${maxStreams} calls open, which is the limit. ${wayOut}`);
      }
      count((admitted = principal), 1);
    };

    const intercepted: ServerInterceptingCall = new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(headers, proceed) {
            try {
              admit(headers);
            } catch (error) {
              return intercepted.sendStatus(toStatus(error));
            }
            proceed(headers);
          },
          // It is called however the call ends.
          onCancel() {
            if (admitted !== undefined) count(admitted, -1);
            admitted = undefined;
          },
        }),
      sendStatus(outcome, proceed) {
        metrics.calls.observe({ method, code: status[outcome.code] }, (performance.now() - started) / 1000);
        proceed(outcome);
      },
    });
    return intercepted;
  };
}

const MAX_FAILURES = 10;
const WINDOW_MS = 60_000;
/** Bounds the memory that callers with many addresses can take. */
const MAX_ADDRESSES = 10_000;

interface History {
  failures: number;
  since: number;
  /** Who has logged in from here. */
  principals: Set<string>;
}

/** Turns an `authorization` header into a caller, and shuts out an address that keeps guessing. */
export class Logins {
  readonly #identify: (token: string) => Caller | undefined;
  readonly #clock: Clock;
  readonly #onFailure: (address: string) => void;
  readonly #histories = new Map<string, History>();

  constructor(identify: (token: string) => Caller | undefined, clock: Clock, onFailure: (address: string) => void) {
    this.#identify = identify;
    this.#clock = clock;
    this.#onFailure = onFailure;
  }

  admit(authorization: string | undefined, address: string): Caller {
    const token = /^bearer +(\S+)\s*$/i.exec(authorization ?? "")?.[1];
    if (!token) {
      const wayOut = "Give one with --token or PALYRA_TOKEN; palyra gateway tokens create makes one on its machine.";
      throw new PalyraError("auth", `The gateway needs a token. ${wayOut}`);
    }
    const caller = this.#identify(token);
    const history = this.#historyOf(address);
    // All local clients share one address, so one with an old token must not lock out those at work.
    if (caller && history.principals.has(caller.principal)) return caller;
    if (history.failures >= MAX_FAILURES) {
      throw new OverLimit("auth", "Too many wrong tokens came from this address. Try again in a minute.");
    }
    if (caller) {
      history.principals.add(caller.principal);
      return caller;
    }
    if (history.failures++ === 0) history.since = this.#clock.now();
    this.#onFailure(address);
    throw new PalyraError("auth", "The gateway does not know this token. It may have been revoked: ask for a new one.");
  }

  #historyOf(address: string): History {
    const history = this.#histories.get(address) ?? { failures: 0, since: 0, principals: new Set() };
    if (this.#clock.now() - history.since >= WINDOW_MS) history.failures = 0;
    // A map keeps its order, so the first is the one that was used longest ago.
    this.#histories.delete(address);
    this.#histories.set(address, history);
    const [oldest = ""] = this.#histories.keys();
    if (this.#histories.size > MAX_ADDRESSES) this.#histories.delete(oldest);
    return history;
  }
}
