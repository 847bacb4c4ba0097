import type { JSX } from "preact";
import { messageToUser } from "../../../core/schema/action.ts";
import type { ApprovalAnswer } from "../../../core/schema/approval.ts";
import { diffLines, type FilePreview } from "../../../core/schema/file-preview.ts";
import type { CallItem } from "../../../core/schema/transcript.ts";
import { commandFor, describeStatus } from "../../../core/schema/wait-wording.ts";

const MAX_DIFF_LINES = 2000;

export function ToolCall({ call, root }: { call: CallItem; root: string }): JSX.Element {
  const { request: asked, answer, thread } = call;
  const { title, action, input } = call.proposal;
  const status = call.status === "pending" ? "running" : call.status;
  const output = call.result || call.output;
  const isNotable = status !== "completed" || action?.type === "edit" || asked !== undefined;
  const said = messageToUser(action) ?? (action?.type === "command" ? undefined : JSON.stringify(input, null, 2));
  const kind = action?.type === "question" ? "answer" : "approval";
  return (
    <details class="call" open={isNotable}>
      <summary>
        <span class={`status ${status}`}>{describeStatus(status)}</span> <code>{thread ? `↳ ${title}` : title}</code>
      </summary>
      {action?.type === "edit"
        ? action.files.map((file) => <Diff key={file.id} file={file} root={root} seeAlso="runs inspect" />)
        : said && <pre>{said}</pre>}
      {asked && (
        <p class="approval">
          {asked.cause}{" "}
          <strong>
            {answer ? describe(answer) : `Answer with: ${commandFor({ kind, approval_id: asked.approval_id })}`}
          </strong>
        </p>
      )}
      {output && <pre>{output}</pre>}
    </details>
  );
}

function describe({ decision, scope, principal, surface, reason }: ApprovalAnswer): string {
  if (decision === "expired") return "Nobody answered.";
  return `Decision: ${decision} (${scope}), by ${principal} on ${surface}. ${reason ?? ""}`;
}

interface DiffProps {
  file: FilePreview;
  root: string;
  /** The command that prints all of a long diff. */
  seeAlso: string;
}

export function Diff({ file, root, seeAlso }: DiffProps): JSX.Element {
  const [heading, ...lines] = diffLines(file, root);
  return (
    <pre class="diff">
      <strong>{heading?.text}</strong>
      {lines.slice(0, MAX_DIFF_LINES).map(({ kind, text }, index) => (
        <div key={index} class={kind === "range" ? "quiet" : kind}>
          {text}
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
