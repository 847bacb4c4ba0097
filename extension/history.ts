import { type QuickInputButton, type QuickPickItem, ThemeIcon, window } from "vscode";
import type { Session } from "../core/schema/records/session.ts";
import type { Connection } from "./agent/connection.ts";
import type { Chat } from "./chat/chat.ts";
import { reporting, withoutIcons } from "./editor/messages.ts";
import { asOpened, rootName, roots } from "./editor/roots.ts";

const MOST_LISTED = 200;
const RENAME: QuickInputButton = { iconPath: new ThemeIcon("edit"), tooltip: "Rename" };
const DELETE: QuickInputButton = { iconPath: new ThemeIcon("trash"), tooltip: "Delete" };

interface Row extends QuickPickItem {
  session: Session;
}

/** This window's projects' sessions, wherever they were started. Typing searches all that was said in them. */
export async function showHistory(chat: Chat, onOpened: () => Promise<void>): Promise<void> {
  const connection = await chat.connection();
  const picker = window.createQuickPick<Row>();
  picker.title = "Palyra Sessions";
  picker.placeholder = "Search titles and messages";

  const refresh = reporting(async () => {
    const query = picker.value;
    picker.busy = true;
    const rows = await findRows(connection, query.trim(), chat.current?.id);
    if (picker.value !== query) return;
    picker.items = rows;
    picker.busy = false;
  });
  const open = async (): Promise<void> => {
    const session = picker.selectedItems[0]?.session;
    if (!session) return;
    picker.hide();
    await chat.open({ id: session.id, root: asOpened(session.cwd) });
    await onOpened();
  };
  const edit = async ({ item, button }: { item: Row; button: QuickInputButton }): Promise<void> => {
    picker.hide();
    await (button === RENAME ? rename : remove)(chat, item.session);
    await showHistory(chat, onOpened);
  };
  picker.onDidChangeValue(refresh);
  picker.onDidAccept(reporting(open));
  picker.onDidTriggerItemButton(reporting(edit));
  picker.onDidHide(() => picker.dispose());
  picker.show();
  await refresh();
}

export async function rename(chat: Chat, { id, title }: Pick<Session, "id" | "title">): Promise<void> {
  const label = (await window.showInputBox({ title: "Rename Session", value: title ?? "" }))?.trim();
  if (!label) return;
  await (await chat.connection()).call("sessions.rename", { id, label });
  chat.session(id)?.describe({ title: label });
}

export async function remove(chat: Chat, { id, title }: Pick<Session, "id" | "title">): Promise<void> {
  const detail = `“${title}” will be gone for good. Your files stay as they are.`;
  if (await window.showWarningMessage("Delete this session?", { modal: true, detail }, "Delete")) await chat.delete(id);
}

async function findRows(connection: Connection, query: string, currentId: string | undefined): Promise<Row[]> {
  const pages = await Promise.all(
    roots().map((cwd) =>
      query
        ? connection.call("sessions.search", { query, cwd, limit: MOST_LISTED })
        : connection.call("sessions.list", { cwd, limit: MOST_LISTED }),
    ),
  );
  // Two roots may be in one project.
  const sessions = new Map(pages.flatMap((page) => page.items).map((session) => [session.id, session]));
  return [...sessions.values()]
    .filter((session) => session.title)
    .sort((a, b) => b.updated_at.localeCompare(a.updated_at))
    .map((session) => ({
      session,
      label: withoutIcons(session.title ?? ""),
      description: [ago(session.updated_at), rootName(session.cwd), session.id === currentId && "open"]
        .filter(Boolean)
        .join(" · "),
      alwaysShow: true,
      buttons: [RENAME, DELETE],
    }));
}

function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  const format = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  if (minutes < 60) return format.format(-minutes, "minute");
  if (minutes < 24 * 60) return format.format(-Math.floor(minutes / 60), "hour");
  return format.format(-Math.floor(minutes / (24 * 60)), "day");
}
