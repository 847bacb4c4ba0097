import type { Caller, OperationContext } from "./operation.ts";
import type { ProtocolAdapters } from "./outlets.ts";
import type { Runner } from "./runs/runner.ts";
import type { Services } from "./services.ts";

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
