import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type FileLink, type Item, toHost } from "../../protocol.ts";
import { awaitsApproval, type ToolItem } from "../chat.ts";
import { Attachments } from "../composer/attachments.tsx";
import { FileButton, Icon, Literal, Remedies } from "../controls.tsx";
import { WithLocalLinks } from "../markdown/links.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { useServices } from "../services.ts";
import { Approval } from "./approval.tsx";
import { Diff, OperationIcon } from "./diff.tsx";

const SEVERITIES = { info: "Note", warning: "Warning", error: "Error" };

/** `isLive`: the run is still writing this item. */
export function Entry({ item, isLive }: { item: Item; isLive: boolean }): JSX.Element {
  // Preact skips an element that it has seen before, so a token renders only its own entry.
  return useMemo(() => view(item, isLive), [item, isLive]);
}

function view(item: Item, isLive: boolean): JSX.Element {
  switch (item.kind) {
    case "user":
      return (
        <article class="user" aria-label="You">
          {item.text && <p dir="auto">{item.text}</p>}
          <Attachments attachments={item.attachments} />
        </article>
      );
    case "answer":
      return (
        <article class="answer" aria-label="Palyra">
          <Markdown text={item.text} />
        </article>
      );
    case "thinking":
      return <Thinking text={item.text} isLive={isLive} />;
    case "tool":
      return awaitsApproval(item) ? <Approval item={item} approval={item.approval} /> : <Tool item={item} />;
    case "notice":
      return (
        <article class={`notice ${item.severity}`} aria-label={SEVERITIES[item.severity]}>
          <Icon name={item.severity} />
          <p>
            <WithLocalLinks text={item.text} />
          </p>
          <Remedies remedies={item.remedies} />
        </article>
      );
    case "changes":
      return <ChangedFiles {...item} />;
  }
}

function Thinking({ text, isLive }: { text: string; isLive: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <article class="step thinking">
      <button class="row" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name={isLive ? "loading" : "lightbulb"} />
        {isLive ? "Thinking…" : "Thinking"}
        <Icon name="chevron-right" />
      </button>
      {isOpen && <Markdown text={text} />}
    </article>
  );
}

function ChangedFiles({ runId, files }: Extract<Item, { kind: "changes" }>): JSX.Element {
  const { host } = useServices();
  return (
    <article class="card changed-files" aria-label="Changed files">
      <header>
        <strong>{files.length === 1 ? "1 file changed" : `${files.length} files changed`}</strong>
        <button
          class="quiet-button"
          title="Undo what this run changed"
          onClick={() => void host.sendNotification(toHost.undoRun, { runId })}
        >
          <Icon name="discard" />
          Undo
        </button>
      </header>
      <ul>
        {files.map((file) => (
          <li key={file.path}>
            <OperationIcon operation={file.operation} />
            <FileButton file={file} />
          </li>
        ))}
      </ul>
    </article>
  );
}

const ICONS = { read: "file", search: "search", edit: "edit", delete: "trash", execute: "terminal", other: "tools" };
const STATUSES = { pending: "Waiting", in_progress: "Running", completed: "Done", failed: "Failed" };
const MAX_UNFOLDED_LINES = 40;

function Tool({ item }: { item: ToolItem }): JSX.Element {
  const { title, activity, status, links, output, changes } = item;
  const [choice, setChoice] = useState<boolean>();
  // Until the user chooses, small edits, failures and live output are in view, and the rest is one line.
  const showsDiffs = choice ?? (status !== "failed" && isSmallEdit(item));
  const showsOutput = choice ?? (status === "failed" || status === "in_progress");
  const isOpen = showsDiffs || showsOutput;
  // A changed file has its link on its diff.
  const unchanged = links.filter((link) => !changes.some(({ path }) => path === link.path));
  const named = unchanged.find(({ label }) => activity !== "execute" && title.endsWith(` ${label}`));
  const others = unchanged.filter((link) => link !== named);
  const icon = { pending: ICONS[activity], in_progress: "loading", completed: ICONS[activity], failed: "error" }[
    status
  ];

  return (
    <article class={`step tool ${activity} ${status}`}>
      <div class="row">
        <Icon name={icon} label={STATUSES[status]} />
        <Title title={title} file={named} />
        <button
          class="unfold"
          aria-label={`Details: ${title}`}
          aria-expanded={isOpen}
          onClick={() => setChoice(!isOpen)}
        >
          <Icon name="chevron-right" />
        </button>
      </div>
      {others.length > 0 && (
        <div class="links">
          {others.map((link) => (
            <FileButton file={link} />
          ))}
        </div>
      )}
      {showsDiffs && changes.map((change) => <Diff key={change.id} itemId={item.id} change={change} />)}
      {showsOutput && output && (
        <div class="output">
          <pre>{output.trimEnd()}</pre>
        </div>
      )}
    </article>
  );
}

function isSmallEdit({ changes }: ToolItem): boolean {
  const lines = changes.flatMap(({ hunks }) => hunks).reduce((sum, hunk) => sum + hunk.lines.length, 0);
  return changes.length > 0 && lines <= MAX_UNFOLDED_LINES;
}

/** In "Read src/a.ts", the file's name is the link. */
function Title({ title, file }: { title: string; file: FileLink | undefined }): JSX.Element {
  return (
    <>
      <span class={file ? "title verb" : "title"}>
        <Literal text={file ? title.slice(0, -file.label.length).trimEnd() : title} />
      </span>
      {file && <FileButton file={file} />}
    </>
  );
}
