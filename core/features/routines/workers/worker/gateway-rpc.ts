import { Parked } from "../../../../schema/wait.ts";
import type { AnswerTo, CallName, InputOf, ParkedAnswer, Request } from "../protocol.ts";

/** A worker's way to its gateway. While that is out of reach it sends the request again, until `signal` aborts. */
export type GatewayTransport = (request: Request, signal: AbortSignal) => Promise<unknown>;

export type GatewayRpc = <Call extends CallName>(
  name: Call,
  input: InputOf<Call>,
  signal?: AbortSignal,
) => Promise<AnswerTo<Call>>;

/** Their answers may be large, and the gateway need not keep them for a second try. */
const READING: CallName[] = ["wait", "brief", "parcel", "read", "stored", "history", "terms"];

/** The calls about one ticket. Each ends with its own signal, or else with `over`. */
export function createRpc(
  transport: GatewayTransport,
  worker_id: string,
  ticket: string,
  over: AbortSignal,
): GatewayRpc {
  let serial = 0;
  return async (name, input, signal = over) => {
    const request = { worker_id, ticket, serial: READING.includes(name) ? 0 : ++serial, name, input };
    const answer = await transport(request, signal);
    const { parked } = (answer ?? {}) as Partial<ParkedAnswer>;
    if (parked) throw new Parked(parked);
    return answer as AnswerTo<typeof name>;
  };
}
