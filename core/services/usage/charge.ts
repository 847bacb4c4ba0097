import type { TokenCounts } from "../../schema/model.ts";

/** Why a request was made. `reply` is a step of the conversation itself. */
export type Purpose = "reply" | "compaction" | "subagent";

/** A request that is about to be sent. */
export interface Reservation {
  request_id: string;
  model: string;
  purpose: Purpose;
  /** An estimate. */
  tokens: TokenCounts;
  /** Null where the price is unknown. Left out until a budget asks for it, since looking it up takes time. */
  cost_usd?: number | null;
}

export type Clearance =
  | { outcome: "granted"; warnings: string[] }
  | { outcome: "refused"; message: string }
  | { outcome: "needs_price" };

/** What a request has used. While it is `running`, a later charge replaces this one. */
export interface Charge {
  request_id: string;
  status: "running" | "done" | "failed" | "cancelled";
  tokens: TokenCounts;
  cost_usd: number | null;
  /** The server did not count the tokens. */
  estimated: boolean;
}
