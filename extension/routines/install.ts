import { setTimeout as sleep } from "node:timers/promises";
import { commands, ProgressLocation, window } from "vscode";
import type { Caller } from "../agent/connection.ts";
import { withoutLinks } from "../editor/messages.ts";
import type { SchedulerService } from "./service.ts";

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
    ? "The scheduler is running, but routines will fail in it until you mend this."
    : "The scheduler is installed, but it has not started.";
  const detail = withoutLinks([...problems, `The service is in ${file}.`].join("\n\n"));
  const remedies = problems.length > 0 ? ["Set Up a Model"] : [];
  void window
    .showWarningMessage(heading, { modal: true, detail }, ...remedies)
    .then((chosen) => chosen && commands.executeCommand("palyra.setUpModel"));
}

export async function uninstallScheduler(service: SchedulerService): Promise<void> {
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
