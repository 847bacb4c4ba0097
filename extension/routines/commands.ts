import { window } from "vscode";
import type { Connection } from "../agent/connection.ts";
import { withoutLinks } from "../editor/messages.ts";
import type { Parts } from "../parts.ts";
import { closeTabs, SCHEMES } from "../review/documents.ts";
import { applyExecution } from "./apply.ts";
import { createRoutine, warnOf } from "./create.ts";
import { installScheduler, uninstallScheduler } from "./install.ts";
import type { Target } from "./rows.ts";

type Action = (connection: Connection, id: string, target: Target & { file?: string }) => Promise<unknown>;

/** The commands `palyra.routines.*`. After each, what is on show is read again. */
export function routineCommands(parts: Parts): Record<string, (target?: Target) => Promise<void>> {
  const { chat, view, board, reviews, service, documents } = parts;
  const actions: Record<string, Action> = {
    create: createRoutine,
    installScheduler: (connection) => installScheduler(connection, service),
    uninstallScheduler: () => uninstallScheduler(service),
    runNow,
    enable: async (connection, id) =>
      warnOf(connection, (await connection.call("routines.set_enabled", { id, enabled: true })).warnings),
    disable: (connection, id) => connection.call("routines.set_enabled", { id, enabled: false }),
    delete: remove,
    cancel: (connection, id) => connection.call("executions.cancel", { id }),
    review: (_, id) => reviews.show(id),
    async openDiff(connection, id, target) {
      const file = (await connection.call("executions.review", { id })).diff.find((one) => one.id === target.file);
      if (file) await documents.openDiff(SCHEMES.made, id, file, false);
    },
    apply: applyExecution,
    async discard(connection, id) {
      await connection.call("executions.discard", { id });
      await closeTabs((owner) => owner === id);
    },
    async continue(connection, id) {
      const session = await connection.call("executions.continue", { id });
      await chat.open({ id: session.id, root: session.cwd });
      await view.focus();
    },
  };
  const run = async (action: Action, target: Target = { subject: "" }): Promise<void> => {
    try {
      await action(await chat.connection(), target.subject, target);
    } finally {
      board.refresh();
      reviews.refresh();
    }
  };
  return Object.fromEntries(
    Object.entries(actions).map(([name, action]) => [`routines.${name}`, (target?: Target) => run(action, target)]),
  );
}

async function runNow(connection: Connection, id: string): Promise<void> {
  const { status, reason } = await connection.call("routines.run_now", { id });
  if (status === "skipped") void window.showWarningMessage(withoutLinks(`It was skipped. ${reason}`));
}

async function remove(connection: Connection, id: string): Promise<void> {
  const { name } = await connection.call("routines.show", { id });
  const detail = withoutLinks(`“${name}” stops, and does not run again. A patch that waits for your review stays.`);
  if (await window.showWarningMessage("Delete this routine?", { modal: true, detail }, "Delete")) {
    await connection.call("routines.delete", { id });
  }
}
