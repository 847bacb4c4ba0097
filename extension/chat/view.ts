import { randomUUID } from "node:crypto";
import { commands, Uri, type Webview, type WebviewView, type WebviewViewProvider } from "vscode";
import {
  AbstractMessageReader,
  AbstractMessageWriter,
  createMessageConnection,
  type DataCallback,
  type Disposable,
  type Message,
  type MessageConnection,
} from "vscode-jsonrpc/node";
import { type Attachment, toWebview } from "../protocol.ts";
import type { Chat } from "./chat.ts";
import { Feed } from "./feed.ts";

export const CHAT_VIEW = "palyra.chat";

/** The chat's place in the side bar. Its page is thrown away whenever it is hidden. */
export class ChatView implements WebviewViewProvider {
  readonly #chat: Chat;
  readonly #assets: Uri;
  readonly #serve: (webview: MessageConnection) => void;
  #open: { view: WebviewView; webview: MessageConnection; feed: Feed } | undefined;
  /** For the draft, once there is a page to take them. */
  #attachments: Attachment[] | undefined;

  constructor(chat: Chat, assets: Uri, serve: (webview: MessageConnection) => void) {
    this.#chat = chat;
    this.#assets = assets;
    this.#serve = serve;
  }

  get isVisible(): boolean {
    return this.#open?.view.visible ?? false;
  }

  async hasFocus(): Promise<boolean> {
    // A page that is still loading cannot answer. It takes the focus if `focus` was called.
    if (!this.#open?.feed.isLive) return this.#attachments !== undefined && this.#open?.view.visible !== false;
    return this.#open.webview.sendRequest(toWebview.hasFocus).catch(() => false);
  }

  resolveWebviewView(view: WebviewView): void {
    const webview = connectWebview(view.webview);
    const feed = new Feed(this.#chat, webview, () => this.#handOver());
    this.#serve(webview);
    webview.listen();
    this.#open = { view, webview, feed };
    view.onDidChangeVisibility(() => view.visible || feed.pause());
    view.onDidDispose(() => {
      if (this.#open?.view === view) this.#open = undefined;
      feed.dispose();
      webview.dispose();
    });
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [this.#assets] };
    view.webview.html = page(view.webview, this.#assets);
  }

  /** Shows the chat with the cursor in its text box. */
  async focus(attachments: Attachment[] = []): Promise<void> {
    this.#attachments = [...(this.#attachments ?? []), ...attachments];
    await commands.executeCommand(`${CHAT_VIEW}.focus`);
    this.#handOver();
  }

  #handOver(): void {
    if (!this.#attachments || !this.#open?.feed.isLive) return;
    void this.#open.webview.sendNotification(toWebview.attach, { attachments: this.#attachments });
    this.#attachments = undefined;
  }
}

function page(webview: Webview, assets: Uri): string {
  const nonce = randomUUID();
  const own = webview.cspSource;
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${own}; font-src ${own}; img-src data:`;
  const address = (name: string): string => webview.asWebviewUri(Uri.joinPath(assets, name)).toString();
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta http-equiv="Content-Security-Policy" content="${policy}" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>Palyra</title>
    <link rel="stylesheet" href="${address("webview.css")}" />
  </head>
  <body>
    <div id="root"></div>
    <script nonce="${nonce}" src="${address("webview.js")}"></script>
  </body>
</html>`;
}

/** JSON-RPC over a webview's own messages. */
function connectWebview(webview: Webview): MessageConnection {
  class Reader extends AbstractMessageReader {
    listen(callback: DataCallback): Disposable {
      return webview.onDidReceiveMessage(callback);
    }
  }
  class Writer extends AbstractMessageWriter {
    async write(message: Message): Promise<void> {
      await webview.postMessage(message);
    }

    end(): void {}
  }
  return createMessageConnection(new Reader(), new Writer());
}
