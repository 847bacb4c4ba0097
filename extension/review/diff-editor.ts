import {
  comments,
  type CommentThread,
  CommentThreadCollapsibleState,
  type Disposable,
  Range,
  type TextEditor,
  Uri,
  window,
  workspace,
} from "vscode";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { Inbox, Waiting } from "../approvals/inbox.ts";
import { reporting } from "../editor/messages.ts";
import { addressOf, closeTabs, type DiffDocuments, type Placement, SCHEMES, tabsOf, urisOf } from "./documents.ts";
import type { Mark } from "./marks.ts";
import type { Sides } from "./texts.ts";

const MOST_HUNK_BARS = 100;
const STATES = { accepted: "accepted", rejected: "rejected", open: "to review" };

/** A file of a waiting edit that has been opened. */
interface Shown {
  approvalId: string;
  file: FilePreview;
  places: Sides["places"];
  /** One for each of the first places. */
  bars: CommentThread[];
}

/**
 * Proposed edits in the editor's own diff. Each hunk has a bar with Accept and Reject: an empty comment thread, since
 * CodeLens is off in diff editors. Once every part is marked here, the approval is answered.
 */
export class DiffEditor implements Disposable {
  readonly #inbox: Inbox;
  readonly #documents: DiffDocuments;
  /** By the address of the right side. */
  readonly #shown = new Map<string, Shown>();
  readonly #controller = comments.createCommentController("palyra", "Palyra");
  readonly #struck = window.createTextEditorDecorationType({ textDecoration: "line-through", opacity: "0.5" });
  readonly #subscriptions = [
    window.onDidChangeVisibleTextEditors(() => this.#draw()),
    // A cursor that is moved by an edit from elsewhere has no `kind`.
    window.onDidChangeTextEditorSelection(({ textEditor, kind }) => kind && this.#untouched.delete(textEditor)),
  ];
  /** Editors that took a diff's place, until the user clicks or types in them. */
  readonly #untouched = new WeakSet<TextEditor>();
  #closing = Promise.resolve();
  /** A diff has its tab before it has loaded. An Accept or Reject in between waits for this. */
  #opening: Promise<unknown> = Promise.resolve();

  constructor(inbox: Inbox, documents: DiffDocuments) {
    this.#inbox = inbox;
    this.#documents = documents;
    inbox.on("changed", () => this.#draw());
    inbox.on("ended", (waiting) => {
      this.#closing = reporting(() => this.#close(waiting))();
    });
  }

  /** Opens a diff that the user has not asked for. It covers no editor that they may be working in. */
  async propose(waiting: Waiting, file: FilePreview, isChatFocused: () => Promise<boolean>): Promise<void> {
    await this.#closing;
    const mayCover = (await isChatFocused()) || !this.#isEditorInUse();
    await this.open(waiting, file, mayCover ? "front" : "background");
  }

  open(waiting: Waiting, file: FilePreview, placement: Placement = "focused"): Promise<void> {
    const opened = this.#open(waiting, file, placement);
    this.#opening = opened.catch(() => {});
    return opened;
  }

  async #open({ approval }: Waiting, file: FilePreview, placement: Placement): Promise<void> {
    const [uri, { places }] = await this.#documents.openDiff(SCHEMES.proposed, approval.id, file, placement);
    if (!this.#inbox.get(approval.id)) return closeTabs((owner) => owner === approval.id);
    // The editor lets a bar be dismissed, so opening the file again brings all of them back.
    for (const bar of this.#shown.get(uri.toString())?.bars ?? []) bar.dispose();
    const bars = places.slice(0, MOST_HUNK_BARS).map(({ last }) => {
      const bar = this.#controller.createCommentThread(uri, new Range(last, 0, last, 0), []);
      bar.canReply = false;
      bar.collapsibleState = CommentThreadCollapsibleState.Expanded;
      return bar;
    });
    this.#shown.set(uri.toString(), { approvalId: approval.id, file, places, bars });
    this.#draw();
  }

  /** The hunk of a bar, or else the one nearest to the cursor. */
  async markHunk(mark: Mark, bar?: CommentThread): Promise<void> {
    const uri = bar?.uri ?? activeUri();
    await this.#opening;
    const shown = this.#shown.get(String(uri));
    if (!shown) return;
    const place = bar ? shown.places[shown.bars.indexOf(bar)] : nearestToCursor(shown.places);
    this.#inbox.mark(shown.approvalId, place?.id ?? shown.file.id, mark);
    await this.#advance(shown);
  }

  async markFile(mark: Mark, uri = activeUri()): Promise<void> {
    await this.#opening;
    const shown = this.#shown.get(String(uri));
    const waiting = shown && this.#inbox.get(shown.approvalId);
    if (!waiting) return;
    const parts = mark === "accepted" ? waiting.marks.restOf(shown.file) : [shown.file.id];
    for (const part of parts) this.#inbox.mark(shown.approvalId, part, mark);
    await this.#advance(shown);
  }

  dispose(): void {
    for (const disposable of [this.#controller, this.#struck, ...this.#subscriptions]) disposable.dispose();
  }

  #isEditorInUse(): boolean {
    const editor = window.activeTextEditor;
    if (editor && this.#untouched.has(editor)) return false;
    return window.tabGroups.activeTabGroup.activeTab !== undefined;
  }

  async #advance({ approvalId, file }: Shown): Promise<void> {
    const waiting = this.#inbox.get(approvalId);
    if (!waiting?.marks.isDecided(file)) return;
    const next = waiting.files.find((other) => !waiting.marks.isDecided(other));
    return next ? this.open(waiting, next) : this.#inbox.answer(approvalId, "allow-once");
  }

  #draw(): void {
    for (const [uri, { approvalId, places, bars }] of this.#shown) {
      const marks = places.map(({ id }) => this.#inbox.get(approvalId)?.marks.of(id));
      for (const [index, bar] of bars.entries()) {
        const state = marks[index] ?? "open";
        bar.contextValue = state;
        bar.label = `Change ${index + 1} of ${places.length}: ${STATES[state]}`;
      }
      const rejected = places.filter((_, index) => marks[index] === "rejected");
      const ranges = rejected.map(({ first, last }) => new Range(first, 0, last, Number.MAX_SAFE_INTEGER));
      const editors = window.visibleTextEditors.filter(({ document }) => document.uri.toString() === uri);
      for (const editor of editors) editor.setDecorations(this.#struck, ranges);
    }
  }

  /** An allowed file takes its diff's place, where the change can be seen and undone. */
  async #close({ approval, files, marks, routine }: Waiting): Promise<void> {
    for (const [uri, { approvalId, bars }] of this.#shown) {
      if (approvalId !== approval.id) continue;
      for (const bar of bars) bar.dispose();
      this.#shown.delete(uri);
    }
    const isOwner = (owner: string): boolean => owner === approval.id;
    const tab = tabsOf(isOwner).find(({ isActive }) => isActive);
    const file = tab && files.find(({ id }) => id === addressOf(urisOf(tab)[0])?.fileId);
    const viewColumn = tab?.group.viewColumn;
    // A routine's file is in its clone, which is no place to work in.
    const isMadeHere = approval.status === "allowed" && routine === undefined;
    if (isMadeHere && file?.operation === "update" && file.hunks.length > 0 && marks.isKept(file)) {
      const document = await workspace.openTextDocument(Uri.file(file.path));
      this.#untouched.add(await window.showTextDocument(document, { viewColumn, preview: true, preserveFocus: true }));
    }
    await closeTabs(isOwner);
  }
}

function activeUri(): Uri | undefined {
  const tab = window.tabGroups.activeTabGroup.activeTab;
  return tab && urisOf(tab)[0];
}

function nearestToCursor(places: Sides["places"]): Sides["places"][number] | undefined {
  const editor = window.visibleTextEditors.find(({ document }) => String(document.uri) === String(activeUri()));
  const line = editor?.selection.active.line ?? 0;
  const distance = ({ first, last }: Sides["places"][number]): number => Math.max(first - line, line - last, 0);
  return places.toSorted((a, b) => distance(a) - distance(b))[0];
}
