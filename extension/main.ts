import { commands, type Disposable, env, type ExtensionContext, Uri, window, workspace } from "vscode";
import { Agent } from "./agent/agent.ts";
import { editorRipgrep, type Installation, launchOf } from "./agent/launch.ts";
import { showCards } from "./approvals/cards.ts";
import { Inbox, type Waiting } from "./approvals/inbox.ts";
import { notifyOfApprovals, showInbox } from "./approvals/view.ts";
import { serveChat } from "./chat-actions.ts";
import { Chat } from "./chat/chat.ts";
import type { SessionRef } from "./chat/session.ts";
import { CHAT_VIEW, ChatView } from "./chat/view.ts";
import { registerCommands } from "./commands.ts";
import { readBuffer, writeBuffer } from "./editor/buffers.ts";
import { reporting } from "./editor/messages.ts";
import { problemsIn } from "./editor/problems.ts";
import { rootName, roots } from "./editor/roots.ts";
import { reportUserChanges } from "./editor/user-changes.ts";
import type { Parts } from "./parts.ts";
import { DiffEditor } from "./review/diff-editor.ts";
import { DiffDocuments } from "./review/documents.ts";
import { Board } from "./routines/board.ts";
import { ReviewPanel } from "./routines/review-panel.ts";
import { SchedulerService } from "./routines/service.ts";
import { showRoutines } from "./routines/view.ts";

const LAST_SESSION = "lastSession";

let running: Agent | undefined;

/** Only registers things. The agent starts when a view is shown or a command is run. */
export function activate(context: ExtensionContext): void {
  const parts = assemble(context);
  const { agent, view, inbox, documents, diffs, board, reviews, service, log } = parts;
  running = agent;
  presentApprovals(parts);
  context.subscriptions.push(
    log,
    documents,
    diffs,
    reviews,
    window.registerWebviewViewProvider(CHAT_VIEW, view),
    showInbox(inbox, () => agent.start()),
    showRoutines(board, service, () => agent.start()),
    ...registerCommands(parts),
    ...followWindow(parts),
    ...reportUserChanges(() => agent.connection),
  );
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

function assemble(context: ExtensionContext): Parts {
  const log = window.createOutputChannel("Palyra", { log: true });
  const ripgrep = (): string | undefined => editorRipgrep(env.appRoot);
  const installation = (): Installation => ({
    override: workspace.getConfiguration("palyra").get("path", ""),
    bundledAgent: context.asAbsolutePath("agent/palyra.js"),
    ripgrep: ripgrep(),
    env: process.env,
  });
  const inbox = new Inbox();
  const board = new Board(roots);
  const chat = new Chat({
    roots,
    rootName,
    recall() {
      const last = context.workspaceState.get<SessionRef>(LAST_SESSION);
      return last && workspace.getWorkspaceFolder(Uri.file(last.root)) ? last : undefined;
    },
    remember: (session) =>
      void context.workspaceState.update(LAST_SESSION, session && { id: session.id, root: session.root }),
  });
  const agent = new Agent(chat, inbox, {
    launch: () => launchOf(installation()),
    connected: (connection) => void board.follow(connection),
    obstacle,
    readFile: readBuffer,
    writeFile: writeBuffer,
    problems: problemsIn,
    log: (line) => log.info(line),
  });
  const view = new ChatView(chat, Uri.joinPath(context.extensionUri, "webview"), (webview) => {
    agent.start();
    serveChat(webview, parts);
  });
  const documents = new DiffDocuments();
  const diffs = new DiffEditor(inbox, documents);
  const reviews = new ReviewPanel(() => chat.connection(), Uri.joinPath(context.extensionUri, "media"));
  const { version } = context.extension.packageJSON as { version: string };
  const service = new SchedulerService(installation, Uri.joinPath(context.globalStorageUri, "agent").fsPath, version);
  const parts = { agent, chat, view, inbox, documents, diffs, board, reviews, service, log, ripgrep };
  return parts;
}

function obstacle(): "untrusted" | "no-folder" | undefined {
  if (!workspace.isTrusted) return "untrusted";
  return roots().length === 0 ? "no-folder" : undefined;
}

function presentApprovals({ inbox, chat, view, diffs }: Parts): void {
  const isOnShow = ({ approval }: Waiting): boolean => chat.current?.id === approval.session_id;
  showCards(inbox, chat);
  notifyOfApprovals(
    inbox,
    (waiting) => view.isVisible && isOnShow(waiting),
    (sessionId) => chat.session(sessionId)?.stop(),
  );
  inbox.on("asked", (waiting) => {
    const [file] = waiting.files;
    const isWanted = workspace.getConfiguration("palyra").get("openProposedEdits", true);
    if (!file || !isWanted || !isOnShow(waiting)) return;
    void reporting(() => diffs.propose(waiting, file, () => view.hasFocus()))();
  });
}

function followWindow({ agent, chat, inbox, board, reviews }: Parts): Disposable[] {
  let last = obstacle();
  const reconsider = (): void => {
    if (agent.isWanted && obstacle() !== last) agent.restart();
    last = obstacle();
    chat.emit("status");
  };
  chat.on("status", () => void commands.executeCommand("setContext", "palyra.phase", chat.status().phase));
  board.on("changed", () => reviews.refresh());
  inbox.on("changed", ({ routine }) => routine !== undefined && board.refresh());
  return [
    workspace.onDidSaveTextDocument(() => reviews.refresh()),
    workspace.onDidChangeWorkspaceFolders(() => board.refresh()),
    workspace.onDidGrantWorkspaceTrust(reconsider),
    workspace.onDidChangeWorkspaceFolders(reconsider),
    window.onDidChangeActiveTextEditor(reconsider),
    workspace.onDidChangeConfiguration((change) => {
      if (agent.isWanted && change.affectsConfiguration("palyra.path")) agent.restart();
    }),
  ];
}
