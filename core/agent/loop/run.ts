import type { Mutex } from "../../base/mutex.ts";
import type { SubagentKind } from "../../schema/action.ts";
import type { Model } from "../../schema/model.ts";
import type { ClientPrompt } from "../../schema/records/session.ts";
import type { CallItem } from "../../schema/transcript.ts";
import type { FallbackModels } from "../../services/models/fallback-models.ts";
import type { Tool, ToolContext } from "../tools/tool.ts";
import type { RunHost } from "./host.ts";
import type { RunLog } from "./run-log.ts";

/** What the loop works with. */
export interface Run extends ToolContext {
  sessionId: string;
  host: RunHost;
  log: RunLog;
  /** A failover changes it. */
  model: Model;
  /** Only where there is another model to turn to. */
  fallbackModels?: FallbackModels;
  tools: Tool[];
  /** Where it must wait, it throws `Parked`. */
  canPark?: boolean;
  /** Set if it has been resumed: the calls that were open then, by id. */
  resumed?: Map<string, CallItem>;
  /** Where one run holds several rounds, each with its own limit of steps: the `seq` after which the resumed one began. */
  roundStart?: number;
  /** Set on a subagent's thread. */
  subagent?: SubagentKind;
  /** Hooks that follow a call may change files, so they take turns, even where the calls ran together. */
  afterHooks: Mutex;
  /** A program acts on how the run ends, and does not read what a chat would show. */
  isScripted?: boolean;
  /** The commands that must pass on a clean copy with the run's changes. */
  checks?: string[];
  /** Whoever sent the prompt cannot choose the session's mode, as in a chat channel, so it also binds what they type. */
  isSenderBound?: boolean;
  /** Holds the user's own AGENTS.md. */
  configFolder: string;
  /** What the client has put beside Palyra's own system prompt, or in its place. */
  clientPrompt?: ClientPrompt;
  /** Tells the user which of the project's settings do not count. */
  settingsNotice?: string;
}
