import { stripVTControlCharacters } from "node:util";
import type { OutputOf } from "../../core/app/operations.ts";
import { count, formatUsd } from "../../core/base/text.ts";
import { isFailure, isOver, isWorkOver } from "../../core/schema/execution-status.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { CommandRecord } from "../../core/schema/records/execution.ts";
import type { Task } from "../../core/schema/records/task.ts";
import { stateOf } from "../../core/schema/records/task-wording.ts";
import { conclusionOf, describeVerification } from "../../core/schema/verification-wording.ts";
import { describeStatus, destinationOf } from "../../core/schema/wait-wording.ts";
import type { Wait } from "../../core/schema/wait.ts";
import { visible } from "../approvals/wording.ts";
import { toChanges } from "../chat/tool-item.ts";
import type { FileChange } from "../protocol.ts";
import { actionsOn, isVerified, moment, outcomeOf, timesOf, type TaskAction } from "./wording.ts";

/** HTML that `html` made. Anything else that is put into a page is text. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Piece = Markup | string | false | null | undefined | Piece[];

export function html(literals: TemplateStringsArray, ...pieces: Piece[]): Markup {
  return new Markup(literals.map((literal, index) => literal + sourceOf(pieces[index])).join(""));
}

function sourceOf(piece: Piece): string {
  if (piece instanceof Markup) return piece.source;
  if (Array.isArray(piece)) return piece.map(sourceOf).join("");
  const text = (piece || "").replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, visible);
  return text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** A task's review is that of its preferred attempt. */
export type Review = OutputOf<"executions.review"> & { task?: Task };

export interface Style {
  source: string;
  address: string;
}

const ACTIONS = ["apply", "discard", "continue", "cancel", "openDiff"] as const;
const TASK_LABELS: Record<TaskAction, string> = {
  land: "Land",
  apply: "Apply",
  continue: "Continue",
  redo: "Redo",
  discard: "Discard",
  cancel: "Cancel",
};
/** The page has no script. Its links run these commands, and no others. */
export const PAGE_COMMANDS = [
  ...ACTIONS.map((action) => `palyra.routines.${action}`),
  ...Object.keys(TASK_LABELS).map((action) => `palyra.tasks.${action}`),
];

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "\\": "quiet" };

export function reviewPage(review: Review, obstacles: string[], style: Style): string {
  const { id, routine_name, reason, trigger_reason, due_at, usage, summary, notes, commands, task, verification } =
    review;
  const cost = typeof usage?.cost_usd === "number" && formatUsd(usage.cost_usd);
  const [state, detail] = task ? [stateOf(task), task.activity] : [outcomeOf(review), trigger_reason];
  const facts = [state, moment(due_at), detail, cost, review.workspace].filter(Boolean).join(" · ");
  const isReasonNew = !review.wait && reason !== trigger_reason && reason !== conclusionOf(verification);
  const held = review.patch?.status === "waiting" && review.held_reason;
  const changes = toChanges(review.diff.map(withoutCrlf), review.workspace);
  const body = html`
    <header>
      <h1>${routine_name}</h1>
      <p class="quiet">${facts}</p>
      <nav>${task ? taskButtonsOf(task) : buttonsOf(review)}</nav>
    </header>
    ${section("Verification", verificationOf(review))}
    ${
      review.wait &&
      html`<p class="text trouble">${describeWait(review.wait)}</p>
        <p class="quiet">${timesOf(review)}</p>`
    }
    ${task?.approvals.filter((asked) => asked.id !== review.wait?.approval_id).map(({ summary: asked }) => html`<p class="text trouble">It waits in the Approvals view: ${asked}</p>`)}
    ${held && html`<p class="text trouble">Held: ${held}</p>`}
    ${isReasonNew && html`<p class="text ${isFailure(review) && "trouble"}">${reason}</p>`}
    ${obstacles.length > 0 && conflictsOf(obstacles, task ? "Redo" : "Continue in Chat")}
    ${section("Prompt", task && task.prompt !== task.title ? [paragraph(task.prompt)] : [])}
    ${section("Summary", summary ? [html`<p class="text">${summary}</p>`] : [])}
    ${section(
      "Outward steps",
      review.steps.map(({ title, status, detail, url }) => outcome(title, status, detail, url)),
    )}
    ${section("Notes", notes.map(paragraph))} ${section("Commands", commands.map(commandOf))}
    ${section(
      "Changes",
      changes.map((change) => changeOf(id, change)),
    )}
    ${section(
      "Actions",
      review.actions.map(({ type, status, detail, url }) => outcome(type, status, detail, url)),
    )}
    ${section(
      "Deliveries",
      review.deliveries.map((delivery) => outcome(destinationOf(delivery), delivery.status, delivery.error)),
    )}
  `;
  return page(body, style);
}

export function problemPage(problem: string, style: Style): string {
  return page(html`<p class="text trouble" role="alert">The review could not be read: ${problem}</p>`, style);
}

function page(body: Markup, style: Style): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${style.source}" />
        <link rel="stylesheet" href="${style.address}" />
      </head>
      <body>
        ${body}
      </body>
    </html>`.source;
}

function buttonsOf(review: Review): (Markup | false)[] {
  const { id, patch, session_id } = review;
  const button = (action: (typeof ACTIONS)[number], label: string): Markup =>
    buttonTo(`routines.${action}`, id, label, action === "apply");
  const apply = isWorkOver(review) && patch !== null && patch.status !== "applied" && button("apply", "Apply");
  if (!isOver(review)) return [apply, button("cancel", "Cancel")];
  return [
    apply,
    patch?.status === "waiting" && button("discard", "Discard"),
    session_id !== null && button("continue", "Continue in Chat"),
  ];
}

function taskButtonsOf(task: Task): Markup[] {
  const isReady = isVerified(task);
  return actionsOn(task).map((action) =>
    buttonTo(`tasks.${action}`, task.id, TASK_LABELS[action], isReady && action === "land"),
  );
}

function buttonTo(command: string, subject: string, label: string, isPrimary: boolean): Markup {
  return html`<a class="button ${isPrimary && "primary"}" href="${linkTo(command, { subject })}" title="${label}"
    >${label}</a
  >`;
}

function verificationOf({ verification, task }: Review): Markup[] {
  const text = describeVerification(verification).join("\n");
  const isUnchecked = task?.verify.length === 0 && verification.runs.length === 0;
  return [
    ...(text ? [html`<pre class="verification ${verification.status !== "verified" && "trouble"}">${text}</pre>`] : []),
    ...(isUnchecked ? [paragraph("It has no checks, so it cannot be verified. Set [verify] commands.")] : []),
  ];
}

function conflictsOf(obstacles: string[], remedy: string): Markup {
  return html`<div class="trouble" role="alert">
    <strong>The patch cannot be applied to your files as they are now.</strong>
    <ul>
      ${obstacles.map((line) => html`<li>${line}</li>`)}
    </ul>
    ${remedy} to have it fitted in, or change those places and apply it then.
  </div>`;
}

function describeWait({ reason, approval_id }: Wait): string {
  return approval_id ? reason.replace(/^It waits for an \w+:/, "It waits in the Approvals view:") : reason;
}

function commandOf({ command, status, exit_code, output }: CommandRecord): Markup {
  const ending = exit_code ? `exit ${exit_code}` : describeStatus(status);
  return html`<details>
    <summary>
      <code>${command}</code> <span class="${status === "completed" ? "quiet" : "failed"}">${ending}</span>
    </summary>
    <pre>${stripVTControlCharacters(output).trim() || "No output."}</pre>
  </details>`;
}

/** A carriage return is worth showing only where some lines lack it. */
function withoutCrlf(file: FilePreview): FilePreview {
  const isNote = (line = ""): boolean => line.startsWith("\\");
  const endsInLf = (line: string, next?: string): boolean => !line.endsWith("\r") && !isNote(line) && !isNote(next);
  if (file.hunks.some(({ lines }) => lines.some((line, index) => endsInLf(line, lines[index + 1])))) return file;
  const hunks = file.hunks.map((hunk) => ({
    ...hunk,
    lines: hunk.lines.map((line, index, all) => (isNote(all[index + 1]) ? line : line.replace(/\r$/, ""))),
  }));
  return { ...file, hunks };
}

function changeOf(subject: string, { id, label, operation, remark, added, removed, hunks }: FileChange): Markup {
  const line = (text: string): Markup => html`<div class="${LINE_CLASSES[text.charAt(0)]}">${text}</div>`;
  const facts = [operation, remark, `+${added} −${removed}`].filter(Boolean).join(" · ");
  // Once the page is full, a hunk has only a note in place of its lines.
  const shown = hunks.map(({ lines }) => lines).filter(([first]) => !first?.startsWith("\\"));
  const rest = hunks.length - shown.length;
  if (rest > 0) shown.push([`\\ ${count(rest, shown.length > 0 ? "more change" : "change")} in the diff editor`]);
  return html`<article>
    <h3>
      <a href="${linkTo("routines.openDiff", { subject, file: id })}" title="Open in the diff editor">${label}</a>
      <span class="quiet">${facts}</span>
    </h3>
    ${shown.map((lines) => html`<pre>${lines.map(line)}</pre>`)}
  </article>`;
}

function outcome(type: string, status: string, ...details: (string | null)[]): Markup {
  return paragraph([`${type}: ${describeStatus(status)}.`, ...details].filter(Boolean).join(" "));
}

function paragraph(text: string): Markup {
  return html`<p class="text">${text}</p>`;
}

function section(title: string, parts: Markup[]): Markup | false {
  return (
    parts.length > 0 &&
    html`<h2>${title}</h2>
      ${parts}`
  );
}

function linkTo(command: string, argument: object): string {
  return `command:palyra.${command}?${encodeURIComponent(JSON.stringify([argument]))}`;
}
