import type { JSX } from "preact";
import { messageToUser } from "../../../core/schema/action.ts";
import type { EventOf } from "../../../core/schema/events.ts";
import type { FilePreview } from "../../../core/schema/file-preview.ts";

const MAX_DIFF_LINES = 2000;
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };

/** What has become of a call so far. */
export interface Call {
  asked?: EventOf<"approval.requested">;
  answer?: EventOf<"approval.resolved">;
  live?: string;
  result?: EventOf<"tool.finished">;
}

export function ToolCall({
  proposal,
  root,
  asked,
  answer,
  live,
  result,
}: Call & { proposal: EventOf<"tool.proposed">; root: string }): JSX.Element {
  const { title, action, input } = proposal;
  const status = result?.status ?? (asked && !answer ? "waiting" : "running");
  const isNotable = status !== "completed" || action?.type === "edit" || asked !== undefined;
  const said = messageToUser(action) ?? (action?.type === "command" ? undefined : JSON.stringify(input, null, 2));
  return (
    <details class="call" open={isNotable}>
      <summary>
        <span class={`status ${status}`}>{status}</span> <code>{title}</code>
      </summary>
      {action?.type === "edit"
        ? action.files.map((file) => <Diff key={file.id} file={file} root={root} seeAlso="runs inspect" />)
        : said && <pre>{said}</pre>}
      {asked && (
        <p class="approval">
          {asked.cause}{" "}
          <strong>
            {answer ? describe(answer) : `Answer with: palyra approvals decide ${asked.approval_id.slice(0, 8)}`}
          </strong>
        </p>
      )}
      {(result ?? live) && <pre>{result?.output ?? live}</pre>}
    </details>
  );
}

function describe({ decision, scope, principal, surface, reason }: EventOf<"approval.resolved">): string {
  return `Decision: ${decision} (${scope}), by ${principal} on ${surface}. ${reason ?? ""}`;
}

interface DiffProps {
  file: FilePreview;
  root: string;
  /** The command that prints all of a long diff. */
  seeAlso: string;
}

export function Diff({ file: { path, operation, remark, hunks }, root, seeAlso }: DiffProps): JSX.Element {
  const lines = hunks.flatMap((hunk) => [`@@ line ${hunk.new_start}`, ...hunk.lines]);
  return (
    <pre class="diff">
      <strong>
        {operation} {path.startsWith(root) ? path.slice(root.length + 1) : path}
        {remark && ` (${remark})`}
      </strong>
      {lines.slice(0, MAX_DIFF_LINES).map((line, index) => (
        <div key={index} class={LINE_CLASSES[line.charAt(0)]}>
          {line}
        </div>
      ))}
      {lines.length > MAX_DIFF_LINES && (
        <div class="quiet">
          {lines.length - MAX_DIFF_LINES} more lines: see palyra {seeAlso}
        </div>
      )}
    </pre>
  );
}
