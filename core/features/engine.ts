import type { Runner } from "../agent/loop/runner.ts";
import type { OperationContext } from "../platform/operation.ts";
import type { Services } from "../platform/services.ts";
import type { Caller } from "../schema/caller.ts";
import type { ProtocolAdapters } from "../schema/protocol-adapters.ts";

/** What a feature needs of the process that it runs in. `app` constructs it. */
export interface FeatureEngine {
  /** Absent where the process runs no routines. */
  readonly adapters: ProtocolAdapters | undefined;
  services(): Services;
  contextOf(caller: Caller): OperationContext;
  runner(): Promise<Runner>;
  /** Ends a session's background commands, its sandbox and its MCP servers. */
  endProgramsOf(sessionId: string): Promise<void>;
}
