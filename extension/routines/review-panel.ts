import { type Disposable, Uri, ViewColumn, type WebviewPanel, window } from "vscode";
import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import { visible } from "../approvals/wording.ts";
import { reporting, withoutIcons } from "../editor/messages.ts";
import { PAGE_COMMANDS, problemPage, type Review, reviewPage } from "./review-page.ts";
import { obstaclesTo } from "./wording.ts";

type Kind = "execution" | "task";

/** The tab that shows one execution or task. Reviewing another takes its place. */
export class ReviewPanel implements Disposable {
  readonly #connection: () => Promise<Connection>;
  readonly #media: Uri;
  #open: { panel: WebviewPanel; id: string; kind: Kind } | undefined;
  #drawings = 0;

  constructor(connection: () => Promise<Connection>, media: Uri) {
    this.#connection = connection;
    this.#media = media;
  }

  async show(kind: Kind, id: string): Promise<void> {
    const panel = this.#open?.panel ?? this.#create();
    this.#open = { panel, id, kind };
    await this.#draw();
    this.#open?.panel.reveal();
  }

  refresh(): void {
    if (this.#open?.panel.visible) void reporting(() => this.#draw())();
  }

  dispose(): void {
    this.#open?.panel.dispose();
  }

  #create(): WebviewPanel {
    const options = { enableCommandUris: PAGE_COMMANDS, enableFindWidget: true, localResourceRoots: [this.#media] };
    const panel = window.createWebviewPanel("palyra.execution", "Review", ViewColumn.Active, options);
    // The files may have changed while another tab was in front.
    panel.onDidChangeViewState(() => this.refresh());
    panel.onDidDispose(() => (this.#open = undefined));
    return panel;
  }

  async #draw(): Promise<void> {
    if (!this.#open) return;
    const { panel, id, kind } = this.#open;
    const drawing = ++this.#drawings;
    const read = await this.#read(kind, id).catch(failureOf);
    if (drawing !== this.#drawings || this.#open?.panel !== panel) return;
    const { webview } = panel;
    const address = webview.asWebviewUri(Uri.joinPath(this.#media, "review.css")).toString();
    const style = { source: webview.cspSource, address };
    // A failure takes the page's place. A notification would come at each save, over a review that is no longer true.
    panel.title = "review" in read ? withoutIcons(visible(`Review: ${read.review.routine_name}`)) : "Review";
    webview.html = "review" in read ? reviewPage(read.review, read.obstacles, style) : problemPage(read.message, style);
  }

  async #read(kind: Kind, id: string): Promise<{ review: Review; obstacles: string[] }> {
    const connection = await this.#connection();
    const task = kind === "task" ? await connection.call("tasks.show", { id }) : undefined;
    const review = { ...(await connection.call("executions.review", { id: task?.execution_id ?? id })), task };
    const isWaiting = review.patch?.status === "waiting" && review.finished_at;
    return { review, obstacles: isWaiting ? await obstaclesTo(connection, review) : [] };
  }
}
