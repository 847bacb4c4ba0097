import { commands, Disposable, EventEmitter, window } from "vscode";
import type { Board } from "./board.ts";
import { type Row, rowsOf } from "./rows.ts";
import type { SchedulerService } from "./service.ts";
import { awaitsReview } from "./wording.ts";

/** The Routines and Tasks view, and its badge of the patches that wait. */
export function showRoutines(board: Board, service: SchedulerService, onShown: () => void): Disposable {
  const changes = new EventEmitter<void>();
  const view = window.createTreeView<Row>("palyra.routines", {
    treeDataProvider: {
      onDidChangeTreeData: changes.event,
      getChildren: (row) => (row ? row.children : board.state && rowsOf(board.state, service.isStale)),
      // A screen reader would read the tooltip, which does not name the row.
      getTreeItem: (row) => ({ ...row, accessibilityInformation: { label: `${row.label}, ${row.description}` } }),
    },
  });
  view.onDidChangeVisibility(({ visible }) => {
    if (visible) onShown();
    board.setWatched(visible);
  });

  const refresh = (): void => {
    const { toReview = [], tasks = [], problem } = board.state ?? {};
    const value = toReview.length + tasks.filter(awaitsReview).length;
    const tooltip = `${value} ${value === 1 ? "patch waits" : "patches wait"} for your review`;
    view.badge = value > 0 ? { value, tooltip } : undefined;
    view.description = value > 0 ? `${value} to review` : undefined;
    view.message = problem && `The routines and tasks could not be read: ${problem}`;
    void commands.executeCommand("setContext", "palyra.routinesAreRead", !problem);
    changes.fire();
  };
  board.on("changed", refresh);
  service.on("changed", refresh);
  return Disposable.from(view, changes);
}
