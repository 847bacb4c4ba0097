import { type Metadata, ServerInterceptingCall, type ServerInterceptor, status } from "@grpc/grpc-js";
import type { Caller } from "../../../core/schema/caller.ts";
import { OverLimit, toStatus } from "../status.ts";
import type { Logins } from "./logins.ts";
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
