import type { handleUnaryCall } from "@grpc/grpc-js";
import type { GatewayHost } from "../../../core/app/daemon/gateway-host.ts";
import type { Gateway } from "../../../core/app/gateway.ts";
import { findOperation, type InputOf, type OperationName } from "../../../core/app/operations.ts";
import { PalyraError, parseJson, toFailure } from "../../../core/base/errors.ts";
import type {
  GatewayServiceServer,
  StartRunRequest,
  StartRunResponse,
} from "../../../proto/generated/palyra/v1/gateway.ts";
import { decodePrompt, encodeCursor } from "../messages.ts";
import { toStatus } from "../status.ts";
import { callerOf, type Logins } from "./gate.ts";
import type { Log } from "./log.ts";
import type { Metrics } from "./metrics.ts";
import type { Watches } from "./watches.ts";

export interface ServerParts {
  host: GatewayHost;
  logins: Logins;
  watches: Watches;
  metrics: Metrics;
  log: Log;
}

/** What a call's line in the log says of it. One that only reads has no line, unless it fails. */
interface Note {
  operation?: string;
  run_id?: string;
  onlyReads?: boolean;
}

type Answer<Request, Response> = (gateway: Gateway, request: Request, note: Note) => Promise<Response>;

/** The service's methods, each as a translation to the caller's own view of the gateway. */
export function gatewayService(parts: ServerParts): GatewayServiceServer {
  const { host, logins, watches, metrics } = parts;
  return {
    startRun: unary(parts, async (gateway, request, note) => {
      if (host.status().status === "draining") {
        throw new PalyraError(
          "connectivity",
          "The gateway is shutting down, and starts no run. Try again when it is back.",
        );
      }
      const started = await startRun(gateway, request);
      note.run_id = started.run_id;
      metrics.runsStarted.inc();
      return started;
    }),
    steerRun: unary(parts, async (gateway, { run_id, prompt }, note) => {
      await gateway.steer(run_id, decodePrompt(prompt));
      note.run_id = run_id;
      return {};
    }),
    cancelRun: unary(parts, async (gateway, { run_id }, note) => {
      await gateway.cancel(run_id);
      note.run_id = run_id;
      return {};
    }),
    call: unary(parts, async (gateway, { name, input_json }, note) => {
      note.onlyReads = (await findOperation(name)).access === "viewer";
      note.operation = name;
      const output = await gateway.call(name as OperationName, parseInput(input_json));
      return { output_json: JSON.stringify(output) };
    }),
    watch: (call) => void watches.serve(call, () => callerOf(logins, call.metadata, call.getPeer())),
  };
}

async function startRun(gateway: Gateway, { session, ...request }: StartRunRequest): Promise<StartRunResponse> {
  if (!session) throw new PalyraError("invalid", "Say where to run: give session_id or cwd.");
  const prompt = decodePrompt(request.prompt);
  const { $case, value } = session;
  const session_id = $case === "cwd" ? (await gateway.call("sessions.open", { cwd: value })).id : value;
  const { run_id, cursor } = await gateway.startRun({ ...request, session_id, prompt });
  return { session_id, run_id, cursor: encodeCursor(cursor) };
}

/** The operation validates it. */
export function parseInput(json: string): InputOf<OperationName> {
  return parseJson(json || "{}", "input_json") as InputOf<OperationName>;
}

function unary<Request, Response>(
  { host, logins, log }: ServerParts,
  answer: Answer<Request, Response>,
): handleUnaryCall<Request, Response> {
  const handle = async (...[call, respond]: Parameters<handleUnaryCall<Request, Response>>): Promise<void> => {
    const peer = call.getPeer();
    const note: Note & { principal?: string } = {};
    const line = (): object => ({ method: call.getPath().split("/")[2], peer, ...note, onlyReads: undefined });
    try {
      // Again, since a token can be revoked while a request's body is on its way.
      const caller = callerOf(logins, call.metadata, peer);
      note.principal = caller.principal;
      const cancelled = new AbortController();
      call.once("cancelled", () => cancelled.abort(new PalyraError("connectivity", "The caller has gone.")));
      respond(null, await answer(host.gatewayFor({ ...caller, signal: cancelled.signal }), call.request, note));
      if (!note.onlyReads) log("info", "call", line());
    } catch (error) {
      respond(toStatus(error));
      const { kind, message } = toFailure(error);
      // A refusal may quote the request.
      if (kind === "internal") log("error", "call.failed", { ...line(), message });
      else log("warn", "call.refused", { ...line(), kind });
    }
  };
  return (call, respond) => void handle(call, respond);
}
