import type { Line, NodeMessage } from "../protocol.ts";
import type { Identity } from "./identity.ts";

/** How a node reaches a gateway. Each throws a refusal if the gateway is another than the one meant. */
export interface Dialler {
  /** The authority with that fingerprint, as PEM. Nothing is sent to the gateway. */
  authorityAt(address: string, fingerprint: string, signal: AbortSignal): Promise<string>;
  /** The line ends when `signal` aborts. */
  dial(
    purpose: "pair" | "connect",
    to: Pick<Identity, "address" | "ca"> & Partial<Identity>,
    signal: AbortSignal,
  ): Promise<Line<NodeMessage>>;
}
