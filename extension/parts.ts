import type { LogOutputChannel } from "vscode";
import type { Agent } from "./agent/agent.ts";
import type { Inbox } from "./approvals/inbox.ts";
import type { Chat } from "./chat/chat.ts";
import type { ChatView } from "./chat/view.ts";
import type { DiffEditor } from "./review/diff-editor.ts";
import type { DiffDocuments } from "./review/documents.ts";
import type { Board } from "./routines/board.ts";
import type { ReviewPanel } from "./routines/review-panel.ts";
import type { SchedulerService } from "./routines/service.ts";

/** What a window has one of. */
export interface Parts {
  agent: Agent;
  chat: Chat;
  view: ChatView;
  inbox: Inbox;
  documents: DiffDocuments;
  diffs: DiffEditor;
  board: Board;
  reviews: ReviewPanel;
  service: SchedulerService;
  log: LogOutputChannel;
  /** The editor's own, where it can be found. */
  ripgrep: () => string | undefined;
}
