import { setTimeout as sleep } from "node:timers/promises";
import { commands, type NotebookDocument, ProgressLocation, type TextDocument, window, workspace } from "vscode";
import { realLocation } from "../../core/base/paths.ts";
import { count, someOf } from "../../core/base/text.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import type { Landing } from "../../core/schema/records/landing.ts";
import type { Task } from "../../core/schema/records/task.ts";
import type { Caller } from "../agent/connection.ts";
import { visible } from "../approvals/wording.ts";
import { withoutLinks } from "../editor/messages.ts";
import { asOpened, roots } from "../editor/roots.ts";
import type { Parts } from "../parts.ts";
import { closeTabs, SCHEMES } from "../review/documents.ts";
import { tasksIn } from "./board.ts";
import { createRoutine, warnOf } from "./create.ts";
import type { RowTarget } from "./rows.ts";
import type { SchedulerService } from "./service.ts";
import { isVerified, obstaclesTo } from "./wording.ts";

const DOUBLE_CLICK_MS = 500;
const ONLY_SHOWING = ["routines.review", "routines.openDiff", "tasks.review"];

type Command = (target: RowTarget) => Promise<void>;
type Action = (connection: Caller, id: string, target: RowTarget & { file?: string }) => Promise<unknown>;

/** The commands `palyra.routines.*` and `palyra.tasks.*`. After each, what is on show is read again. */
export function routineCommands(parts: Parts): Record<string, (target?: RowTarget) => Promise<void>> {
  const { chat, view, board, reviews, service, documents } = parts;
  const ofRoutines: Record<string, Action> = {
    create: createRoutine,
    installScheduler: (connection) => installScheduler(connection, service),
    uninstallScheduler: () => uninstallScheduler(service),
    runNow,
    enable: async (connection, id) =>
      warnOf(connection, (await connection.call("routines.set_enabled", { id, enabled: true })).warnings),
    disable: (connection, id) => connection.call("routines.set_enabled", { id, enabled: false }),
    delete: remove,
    cancel: (connection, id) => connection.call("executions.cancel", { id }),
    review: (_, id) => reviews.show("execution", id),
    async openDiff(connection, id, target) {
      const file = (await connection.call("executions.review", { id })).diff.find((one) => one.id === target.file);
      if (file) await documents.openDiff(SCHEMES.made, id, file, "focused");
    },
    apply: applyExecution,
    async discard(connection, id) {
      await connection.call("executions.discard", { id });
      await closeTabs((owner) => owner === id);
    },
    async continue(connection, id) {
      const session = await connection.call("executions.continue", { id });
      const root = asOpened(session.cwd);
      // The session is now under the folder's real name, and the chat does not load one that it has open.
      if (root !== session.cwd) await connection.call("sessions.open", { id: session.id, cwd: root });
      await chat.open({ id: session.id, root });
      await view.focus();
    },
  };
  const ofTasks: Record<string, Action> = {
    review: (_, id) => reviews.show("task", id),
    async land(connection, id) {
      const task = await connection.call("tasks.show", { id });
      await land(connection, task.workspace, [task]);
    },
    landVerified,
    apply: async (connection, id) =>
      applyExecution(connection, (await connection.call("tasks.show", { id })).execution_id),
    continue: continueTask,
    redo: (connection, id) => connection.call("tasks.redo", { id }),
    cancel: (connection, id) => connection.call("tasks.cancel", { id }),
    async discard(connection, id) {
      const { attempts } = await connection.call("tasks.discard", { id });
      await closeTabs((owner) => attempts.some((attempt) => attempt.id === owner));
    },
  };
  // The agent may be started again while a command waits for the user.
  const caller: Caller = { call: async (name, input) => (await chat.connection()).call(name, input) };
  const run = async (action: Action, target: RowTarget): Promise<void> => {
    try {
      await chat.connection();
      await action(caller, target.subject, target);
    } finally {
      board.refresh();
      reviews.refresh();
    }
  };
  return Object.fromEntries(
    Object.entries({ routines: ofRoutines, tasks: ofTasks }).flatMap(([group, actions]) =>
      Object.entries(actions).map(([verb, action]) => {
        const name = `${group}.${verb}`;
        const plain: Command = (target) => run(action, target);
        const command = ONLY_SHOWING.includes(name) ? plain : withoutRepeats(plain);
        return [name, (target: RowTarget = { subject: "" }) => command(target)];
      }),
    ),
  );
}

/** Links, rows and their buttons all run their command twice on a double click. */
function withoutRepeats(command: Command): Command {
  const busy = new Set<string>();
  return async (target) => {
    if (busy.has(target.subject)) return;
    busy.add(target.subject);
    const doubleClick = sleep(DOUBLE_CLICK_MS);
    try {
      await command(target);
    } finally {
      void doubleClick.then(() => busy.delete(target.subject));
    }
  };
}

async function runNow(connection: Caller, id: string): Promise<void> {
  const { status, reason } = await connection.call("routines.run_now", { id });
  if (status === "skipped") void window.showWarningMessage(withoutLinks(`It was skipped. ${reason}`));
}

async function remove(connection: Caller, id: string): Promise<void> {
  const { name } = await connection.call("routines.show", { id });
  const detail = withoutLinks(`“${name}” stops, and does not run again. A patch that waits for your review stays.`);
  if (await window.showWarningMessage("Delete this routine?", { modal: true, detail }, "Delete")) {
    await connection.call("routines.delete", { id });
  }
}

const START_TIMEOUT_MS = 30_000;
const LOOK_MS = 250;

/** Says that it runs only once it has been seen to: a service manager reports success before that. */
export async function installScheduler(connection: Caller, service: SchedulerService): Promise<void> {
  const options = { location: ProgressLocation.Notification, title: "Installing the scheduler…" };
  const { file, problems, hasStarted } = await window.withProgress(options, async () => ({
    ...(await service.install()),
    hasStarted: await starts(connection),
  }));
  if (hasStarted && problems.length === 0) {
    return void window.showInformationMessage("The scheduler is running, and will start at each login.");
  }
  const heading = hasStarted
    ? "The scheduler is running, but routines will fail in it until you fix this."
    : "The scheduler is installed, but it has not started.";
  const detail = withoutLinks([...problems, `The service is in ${file}.`].join("\n\n"));
  const remedies = problems.length > 0 ? ["Set Up a Model"] : [];
  void window
    .showWarningMessage(heading, { modal: true, detail }, ...remedies)
    .then((chosen) => chosen && commands.executeCommand("palyra.setUpModel"));
}

async function uninstallScheduler(service: SchedulerService): Promise<void> {
  const detail = "No routine on this machine will start by itself, and those that are running may be interrupted.";
  if (!(await window.showWarningMessage("Uninstall the scheduler?", { modal: true, detail }, "Uninstall"))) return;
  const options = { location: ProgressLocation.Notification, title: "Uninstalling the scheduler…" };
  await window.withProgress(options, () => service.uninstall());
}

async function starts(connection: Caller): Promise<boolean> {
  for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline; await sleep(LOOK_MS)) {
    if ((await connection.call("routines.status", {})).scheduler_running) return true;
  }
  return false;
}

async function continueTask(connection: Caller, id: string): Promise<void> {
  const prompt = "What should it change? It gets another round, and is checked again.";
  const feedback = await window.showInputBox({ title: "Continue the Task", prompt, ignoreFocusOut: true });
  if (feedback?.trim()) await connection.call("tasks.continue", { id, feedback });
}

async function landVerified(connection: Caller): Promise<void> {
  let hasFound = false;
  for (const root of roots()) {
    const verified = (await tasksIn(connection, root)).filter(isVerified).reverse();
    if (verified.length === 0) continue;
    hasFound = true;
    await land(connection, root, verified);
  }
  if (!hasFound) void window.showInformationMessage("No verified task waits to land.");
}

async function land(connection: Caller, cwd: string, tasks: Task[]): Promise<void> {
  const ids = tasks.map(({ id }) => id);
  const reviews = await Promise.all(ids.map((id) => connection.call("tasks.review", { id })));
  if (!(await saveWorkIn(reviews.flatMap(({ diff }) => diff)))) return;
  const options = {
    location: ProgressLocation.Notification,
    title: `Checking and landing ${count(ids.length, "task")}…`,
  };
  reportLanding(await window.withProgress(options, () => connection.call("tasks.land", { cwd, ids })));
}

function reportLanding({ landed, held, patch_id, details }: Landing): void {
  const done = [
    landed.length > 0
      ? `Landed ${count(landed.length, "task")}, changing ${count(details.files_touched.length, "file")}.`
      : "Nothing was landed.",
    landed.length > 0 && details.runs.length === 0 && "There were no checks to run.",
    patch_id && `To undo: palyra patch undo ${patch_id.slice(0, 8)}`,
  ]
    .filter(Boolean)
    .join(" ");
  if (held.length === 0) return void window.showInformationMessage(done);
  const reasons = held.map(({ id, reason }) => visible(`“${details.titles[id] ?? id}”: ${reason.split("\n")[0]}`));
  const detail = withoutLinks([...reasons, done].join("\n\n"));
  void window.showWarningMessage(`Held ${count(held.length, "task")}.`, { modal: true, detail });
}

type Document = TextDocument | NotebookDocument;

/** The merge reads and writes the disk, so unsaved work is saved first, and is then merged like any other change. */
async function applyExecution(connection: Caller, id: string): Promise<void> {
  const review = await connection.call("executions.review", { id });
  if (!(await saveWorkIn(review.diff))) return;
  const obstacles = await obstaclesTo(connection, review);
  if (obstacles.length > 0) return offerRemedy(review, obstacles);
  const { files_touched, notes } = await connection.call("executions.apply", { id });
  const done = `Applied the patch of “${review.routine_name}” to ${count(files_touched.length, "file")}.`;
  void window.showInformationMessage(withoutLinks((files_touched.length > 0 ? [done, ...notes] : notes).join(" ")));
}

/** False if the user would rather not. */
async function saveWorkIn(files: FilePreview[]): Promise<boolean> {
  const unsaved = unsavedAmong(files);
  if (unsaved.length === 0) return true;
  const detail = `The patch changes ${namesOf(unsaved)}, where you have unsaved work. It is merged with what you save.`;
  const question = "Save your changes before the patch is applied?";
  if (!(await window.showWarningMessage(question, { modal: true, detail }, "Save and Apply"))) return false;
  for (const document of unsaved) await document.save();
  const left = unsavedAmong(files);
  if (left.length > 0) throw new Error(`The patch was not applied, since ${namesOf(left)} could not be saved.`);
  return true;
}

/** By real paths: the folder may have been opened through a link. */
function unsavedAmong(files: FilePreview[]): Document[] {
  const touched = new Set(
    files.flatMap(({ path, moved_from }) => (moved_from ? [path, moved_from] : path)).map(realLocation),
  );
  const open = [...workspace.textDocuments, ...workspace.notebookDocuments];
  return open.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file" && touched.has(realLocation(uri.fsPath)));
}

function namesOf(documents: Document[]): string {
  return withoutLinks(visible(someOf(documents.map(({ uri }) => workspace.asRelativePath(uri)))));
}

function offerRemedy({ id, trigger }: Execution, obstacles: string[]): void {
  const [label, command] =
    trigger === "task" ? ["Redo", "palyra.tasks.redo"] : ["Continue in Chat", "palyra.routines.continue"];
  const detail = withoutLinks(obstacles.map(visible).join("\n"));
  const heading = "Nothing was changed, since the patch cannot be applied.";
  void window
    .showWarningMessage(heading, { modal: true, detail }, label)
    .then((chosen) => chosen && commands.executeCommand(command, { subject: id }));
}
