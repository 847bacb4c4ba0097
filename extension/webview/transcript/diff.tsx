import type { JSX } from "preact";
import { type FileChange, toHost } from "../../protocol.ts";
import { FileButton, Icon, IconButton, Literal } from "../controls.tsx";
import { useServices } from "../services.ts";

const OPERATIONS = {
  create: { name: "diff-added", label: "Created" },
  update: { name: "diff-modified", label: "Edited" },
  delete: { name: "diff-removed", label: "Deleted" },
  move: { name: "diff-renamed", label: "Moved" },
};

/** Code has few spaces, so a line may also wrap between a sign and the name that follows it. */
const BEFORE_NAME = /(?<=[.,:([{</=])(?=\p{L})/u;

export function OperationIcon({ operation }: Pick<FileChange, "operation">): JSX.Element {
  return <Icon {...OPERATIONS[operation]} />;
}

interface DiffProps {
  itemId: number;
  change: FileChange;
  /** Given while the user may choose what to keep. */
  onKeep?: (id: string, kept: boolean) => void;
}

export function Diff({ itemId, change, onKeep }: DiffProps): JSX.Element {
  const { host } = useServices();
  const { path, label, operation, hunks } = change;
  const remark = change.remark ?? { create: "New file", delete: "Deletes the file", update: "", move: "" }[operation];

  return (
    <div class="diff" role="group" aria-label={`Changes to ${label}`}>
      <header>
        {onKeep ? (
          <input
            type="checkbox"
            aria-label={`Keep ${label}`}
            checked={change.kept}
            indeterminate={change.kept && hunks.some(({ kept }) => !kept)}
            onChange={(event) => onKeep(change.id, event.currentTarget.checked)}
          />
        ) : (
          <OperationIcon operation={operation} />
        )}
        <FileButton file={change} />
        <span class="counts">
          {change.added > 0 && <span class="added">+{change.added}</span>}
          {change.removed > 0 && <span class="removed">−{change.removed}</span>}
        </span>
        <IconButton
          icon="diff-single"
          label={`Open diff of ${label}`}
          hint="Open in the diff editor"
          onClick={() => void host.sendNotification(toHost.openDiff, { itemId, path })}
        />
      </header>
      {remark && (
        <p class="remark">
          <Literal text={remark} />
        </p>
      )}
      {!onKeep && !change.kept && hunks.length === 0 && <p class="remark">Left out</p>}
      {hunks.map((hunk, index) => {
        const isKept = change.kept && hunk.kept;
        return (
          <div key={hunk.id} class={isKept ? "hunk" : "hunk dropped"}>
            {onKeep && hunks.length > 1 && (
              <label>
                <input
                  type="checkbox"
                  aria-label={`Keep change ${index + 1} of ${hunks.length} in ${label}`}
                  checked={isKept}
                  onChange={(event) => onKeep(hunk.id, event.currentTarget.checked)}
                />
                Change {index + 1} of {hunks.length}
              </label>
            )}
            {!onKeep && !isKept && <p class="remark">Left out</p>}
            <pre>
              <code>{hunk.lines.map(line)}</code>
            </pre>
          </div>
        );
      })}
    </div>
  );
}

function line(text: string): JSX.Element {
  const sign = text.charAt(0);
  const Tag = sign === "+" ? "ins" : sign === "-" ? "del" : "span";
  const code = text.slice(1).replace(/\r?\n?$/, "");
  const pieces = code.split(BEFORE_NAME);
  return (
    <Tag class="line" data-sign={sign}>
      {pieces.flatMap((piece, index) => [index > 0 && <wbr />, <Literal text={piece} />])}
    </Tag>
  );
}
