import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { toHost, type Item } from "../../protocol.ts";
import { awaitsApproval } from "../chat.ts";
import { Attachments } from "../composer/attachments.tsx";
import { FileButton, Icon, Remedies } from "../controls.tsx";
import { WithLocalLinks } from "../markdown/links.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { useServices } from "../services.ts";
import { Approval } from "./approval.tsx";
import { OperationIcon } from "./diff.tsx";
import { Tool } from "./tool.tsx";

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
