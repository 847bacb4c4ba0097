/** What a node tells its owner. */
export type NodeEvent =
  | { event: "left_out"; capabilities: string[] }
  | { event: "waiting"; id: string; name: string; check_code: string }
  | { event: "paired"; name: string }
  | { event: "connected"; id: string; name: string; address: string; capabilities: string[] }
  | { event: "disconnected"; reason: string }
  | { event: "rotated" }
  | { event: "called"; capability: string; input: Record<string, unknown> };

export type Report = (event: NodeEvent) => void;
