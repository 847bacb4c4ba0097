/** In rising order: each level may do all that the ones before it may. A worker has calls of its own, and no other. */
export const ACCESS_LEVELS = ["worker", "viewer", "approver", "operator", "local"] as const;
export type Access = (typeof ACCESS_LEVELS)[number];

/** Who is asking, as named by the transport. */
export interface Caller {
  principal: string;
  surface: string;
  access: Access;
  /** It came over the network, so it sees and works in only the gateway's workspaces. */
  remote?: boolean;
  /** Tells the caller why its work is taking long. */
  notify?: (text: string) => void;
  /** Aborts when the caller cancels its request, its connection ends, or its process is asked to end. */
  signal?: AbortSignal;
}
