import { basename } from "node:path";
import {
  Disposable,
  EventEmitter,
  StatusBarAlignment,
  ThemeColor,
  ThemeIcon,
  type TreeItem,
  type TreeView,
  window,
} from "vscode";
import { withoutIcons } from "../editor/messages.ts";
import type { Inbox, Waiting } from "./inbox.ts";
import { askerOf, plainSentence, subjectOf, visible } from "./wording.ts";

const ICONS: Record<string, string | undefined> = {
  command: "terminal",
  edit: "edit",
  pairing: "plug",
  read: "file",
  routine: "calendar",
};

/** The Approvals view, its badge and the status bar item. The view's elements are approval ids. */
export function showInbox(inbox: Inbox, onShown: () => void): Disposable {
  const changes = new EventEmitter<void>();
  const view: TreeView<string> = window.createTreeView("palyra.approvals", {
    treeDataProvider: {
      onDidChangeTreeData: changes.event,
      getChildren: () => inbox.all().map(({ approval }) => approval.id),
      getTreeItem(id) {
        const waiting = inbox.get(id);
        return waiting ? toTreeItem(waiting) : { label: "Answered" };
      },
    },
  });
  view.onDidChangeVisibility(({ visible }) => visible && onShown());

  const item = window.createStatusBarItem("palyra.approvals", StatusBarAlignment.Right);
  item.name = "Palyra Approvals";
  item.command = "palyra.approvals.review";
  item.backgroundColor = new ThemeColor("statusBarItem.warningBackground");

  const refresh = (): void => {
    const count = inbox.all().length;
    const tooltip = `${count} ${count === 1 ? "approval waits" : "approvals wait"} for you`;
    view.badge = count > 0 ? { value: count, tooltip } : undefined;
    item.text = `$(shield) Palyra: ${count} waiting`;
    item.tooltip = tooltip;
    if (count > 0) item.show();
    else item.hide();
    changes.fire();
  };
  inbox.on("changed", refresh).on("ended", refresh);
  return Disposable.from(view, item, changes);
}

function toTreeItem(waiting: Waiting): TreeItem {
  const { approval, isOwn, routine } = waiting;
  const subject = subjectOf(approval);
  return {
    id: approval.id,
    label: withoutIcons(visible(subject)),
    description: isOwn ? undefined : withoutIcons(visible(routine ?? basename(approval.cwd))),
    tooltip: [...subject.split(/\r?\n/).map(visible), "", plainSentence(approval.cause), "", askerOf(waiting)].join(
      "\n",
    ),
    iconPath: new ThemeIcon(ICONS[approval.plan.type] ?? "shield"),
    command: { command: "palyra.approvals.review", title: "Review", arguments: [approval.id] },
  };
}
