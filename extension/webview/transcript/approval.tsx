import type { JSX } from "preact";
import { type ApprovalCard, toHost } from "../../protocol.ts";
import { awaitsApproval, type ToolItem } from "../chat.ts";
import { focusComposer } from "../composer/composer.tsx";
import { FileButton, Icon, Literal, Sentence } from "../controls.tsx";
import { useServices } from "../services.ts";
import { useStore } from "../store.ts";
import { Diff } from "./diff.tsx";

const QUESTIONS = {
  read: "Allow this read?",
  search: "Allow this search?",
  edit: "Apply this edit?",
  delete: "Allow this deletion?",
  execute: "Run this command?",
  other: "Use this tool?",
};

interface ApprovalProps {
  item: ToolItem;
  approval: ApprovalCard;
}

/** Never takes the focus: a key meant for something else must not answer it. */
export function Approval({ item, approval }: ApprovalProps): JSX.Element {
  const { host } = useServices();
  const keep = (id: string, kept: boolean): void =>
    void host.sendNotification(toHost.keep, { approvalId: approval.id, id, kept });

  return (
    <article class="card approval" aria-label="Approval needed">
      <header>
        <Icon name="shield" />
        <strong>
          {approval.isRoutine || approval.isUnsure ? <Literal text={`${item.title}?`} /> : QUESTIONS[item.activity]}
        </strong>
      </header>
      {approval.reason && (
        <p class="why">
          {approval.isRoutine ? <Literal text={approval.reason} /> : <Sentence text={approval.reason} />}
        </p>
      )}
      {!approval.isRoutine && (item.changes.length === 0 || item.activity === "execute") && (
        <pre class="command">
          <Literal text={item.title} />
        </pre>
      )}
      {item.output && !approval.isRoutine && (
        <pre class="command">
          <Literal text={item.output} />
        </pre>
      )}
      {item.changes.length === 0 && item.links.map((link) => <FileButton file={link} />)}
      {item.changes.map((change) => (
        <Diff key={change.id} itemId={item.id} change={change} onKeep={keep} />
      ))}
      <Answers key={approval.id} item={item} approval={approval} />
    </article>
  );
}

function Answers({ item, approval }: ApprovalProps): JSX.Element {
  const { host, chat, unsent } = useServices();
  const reason = useStore(unsent).reasons[approval.id] ?? "";
  const keepsNothing = item.changes.length > 0 && !item.changes.some(({ kept }) => kept);

  function setReason(text: string): void {
    // Approvals are also answered elsewhere, so old reasons are dropped here rather than on answering.
    const open = chat.state.items.filter(awaitsApproval).map((waiting) => waiting.approval.id);
    const others = Object.entries(unsent.state.reasons).filter(([id]) => open.includes(id));
    unsent.update({ reasons: { ...Object.fromEntries(others), [approval.id]: text } });
  }

  function answer(choice: string): void {
    void host.sendNotification(toHost.answer, { approvalId: approval.id, choice, reason: reason.trim() || undefined });
    focusComposer();
  }

  function button(choice: ApprovalCard["choices"][number], className: string): JSX.Element {
    function onClick(event: MouseEvent): void {
      // The second half of a double click would land on the next card.
      if (event.detail <= 1) answer(choice.id);
    }
    return (
      <button key={choice.id} class={className} disabled={choice.allows && keepsNothing} onClick={onClick}>
        <span>
          <Sentence text={choice.label} />
        </span>
      </button>
    );
  }

  function denyOnEnter(event: KeyboardEvent): void {
    if (event.key === "Enter" && !event.isComposing && reason.trim()) answer("reject-once");
  }

  return (
    <>
      <input
        class="field"
        aria-label="Reason"
        placeholder="Reason to deny (optional)"
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={denyOnEnter}
      />
      <div class="buttons">
        {button({ id: "allow-once", label: "Allow once", allows: true }, "button primary")}
        {button({ id: "reject-once", label: "Deny", allows: false }, "button")}
      </div>
      {approval.choices.length > 0 && (
        <div class="choices">{approval.choices.map((choice) => button(choice, "quiet-button"))}</div>
      )}
    </>
  );
}
