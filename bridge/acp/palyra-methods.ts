import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { InputOf, OperationName } from "../../core/app/operations.ts";
import type { RunOutcome } from "../../core/schema/events.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { Problem } from "../../core/schema/workspace/editor.ts";

// What Palyra adds to ACP. The agent sends its own additions only to a client that offers `_meta.palyra`.

/** `_palyra/call`, to the agent. The result is the operation's output. */
export interface CallRequest<Name extends OperationName = OperationName> {
  name: Name;
  input: InputOf<Name>;
}

/** `_palyra/steer`, to the agent. It fails with the kind `precondition` if this client has no run that would read it. */
export interface SteerRequest {
  sessionId: string;
  prompt: ContentBlock[];
}

/** `_palyra/run_started`, to the client, under a gateway: live and in a replay. The client can steer and stop the run. */
export interface RunStartedNotification {
  sessionId: string;
}

/** `_palyra/run_finished`, to the client: live and in a replay. */
export interface RunFinishedNotification {
  sessionId: string;
  runId: string;
  status: RunOutcome["status"];
}

/** `_palyra/problems`, to the client: before an edit, and after it with `settle`, to wait for language servers. */
export interface ProblemsRequest {
  sessionId: string;
  paths: string[];
  settle: boolean;
}

export interface ProblemsResponse {
  problems: Problem[];
}

/** `_meta.palyra` of a permission request. */
export interface PermissionMeta {
  approval_id: string;
  reason: string;
}

/** `_meta.palyra` of an edit's tool call. */
export interface ToolCallMeta {
  files: FilePreview[];
}

/** `_meta.palyra` of an update to an edit's tool call, where the decision keeps only these files and hunks. */
export interface KeptMeta {
  keep: string[];
}
