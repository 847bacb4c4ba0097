import { existsSync } from "node:fs";
import { join, parse } from "node:path";
import { UNIT_MS } from "../../base/clock.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isFolder } from "../../base/project.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { hookNameOf, isPolled, type Trigger } from "../../schema/trigger.ts";
import { chooseModel } from "../../services/models/choose.ts";
import { inProject } from "../../services/settings/project.ts";
import { foldersAbove } from "../../services/workspace/plan/folders.ts";
import { listChannels } from "../channels/channel.ts";
import { findFixer } from "./actions/autofix.ts";
import { chatOf } from "./destinations/chat.ts";
import { addressSecretOf, smtpSettingsOf } from "./destinations/destination.ts";
import { isQuiet } from "./executions/claim.ts";
import { countWaiting } from "./executions/queue.ts";
import { type Routine, toRule } from "./routine.ts";
import { routineNamed } from "./routines.ts";
import { nextRuns } from "./schedule/schedule.ts";
import { secretNamed } from "./secrets.ts";
import { scheduleOf } from "./triggers/arm.ts";
import { queueLinkOf } from "./workers/status.ts";

/** What whoever saves a routine must hear, or it would never run, or fail when it does. */
export async function warningsFor(services: Services, routine: Routine): Promise<string[]> {
  const { enabled, triggers } = routine;
  const lacks = [
    ...lacksOf(services, routine),
    ...pitfallsOf(routine, services.clock.now()),
    ...(await sandboxWarnings(services, routine).catch((error: unknown) => [toFailure(error).message])),
  ];
  const isOnlyByHand =
    triggers.every(({ type }) => type === "manual") && countWaiting(services.store, routine.id) === 0;
  if (!enabled || isOnlyByHand || runningListener(services)) return lacks;
  const needsGateway =
    triggers.some((trigger) => hookNameOf(trigger) || trigger.type.endsWith(".message")) ||
    routine.destinations.some(({ type }) => type === "channel");
  const byCron = needsGateway ? "" : ", or have cron run palyra routines tick each minute";
  return [...lacks, `No scheduler is running, so it will not start by itself. Run palyra gateway install${byCron}.`];
}

/** Whoever makes a routine in a subfolder may have meant to change the one above it. */
export function namesakesOf({ store }: Services, { workspace, name }: Routine): string[] {
  return foldersAbove(parse(workspace).root, workspace)
    .filter((folder) => routineNamed(store, folder, name))
    .map((folder) => `This is a second routine named "${name}". The one in ${folder} is unchanged.`);
}

/** What a scheduler would lack in this environment, for a default model and for these routines. */
export function lacksOfAll(services: Services, routines: Routine[]): string[] {
  const ofRoutines = routines.flatMap((routine) => (routine.enabled ? lacksOf(services, routine) : []));
  return [...new Set([...failureOf(() => assertModel(services, null)), ...ofRoutines])];
}

function pitfallsOf({ workspace, setup, triggers, quiet_hours: quiet }: Routine, now: number): string[] {
  const isAlwaysQuiet = (trigger: Trigger): boolean => {
    const slots = quiet && trigger.type === "cron" ? nextRuns(scheduleOf(trigger, now), now, 30) : [];
    const isOverDays = slots.length === 1 || (slots.at(-1) ?? 0) - (slots[0] ?? 0) > UNIT_MS.day;
    return quiet !== null && isOverDays && slots.every((slot) => isQuiet(quiet, slot));
  };
  const lacksSubmodules = existsSync(join(workspace, ".gitmodules")) && !setup?.includes("submodule");
  return [
    ...(triggers.some(isAlwaysQuiet) ? ["Its times all fall in its quiet hours, so each will be skipped."] : []),
    ...(lacksSubmodules ? ['Submodules are empty in a clone. Start --setup with "git submodule update --init".'] : []),
  ];
}

/** Why its commands would block. Whoever has written rules or a setup has seen to that already. */
async function sandboxWarnings(services: Services, routine: Routine): Promise<string[]> {
  const { workspace: cwd, mode, allow, setup, tools } = routine;
  // Workers have sandboxes of their own.
  if (mode !== "auto" || queueLinkOf(services) || !isFolder(cwd)) return [];
  const kinds = allow.map((rule) => toRule(rule).kind);
  const { sandboxProblem } = await import("../../services/sandbox/availability.ts");
  const problem = await sandboxProblem(services, { cwd }, services.settings());
  if (problem) {
    const allowsCommands = kinds.includes("command") || kinds.includes("unsandboxed");
    return allowsCommands ? [] : [`No sandbox is available, so its commands will wait for an approval. ${problem}`];
  }
  if (setup || tools.length > 0 || kinds.includes("host")) return [];
  const { registriesToOffer } = await import("../../services/registries/offer.ts");
  const hosts = (await registriesToOffer(services, cwd)).map(({ host }) => host);
  if (hosts.length === 0) return [];
  const flags = hosts.map((host) => `--allow host:${host}`).join(" ");
  return [`It cannot install packages until you allow their registries, with palyra setup or with ${flags}`];
}

/** What the routine would lack, were it to run in this process's environment. */
function lacksOf(services: Services, routine: Routine): string[] {
  const { workspace, triggers, actions, destinations } = routine;
  const usesGithub = actions.some(
    (action) => action.type !== "queueAutofix" && action.type !== "handoff" && !("command" in action),
  );
  const isChatTriggered = triggers.every(({ type }) => type.endsWith(".message"));
  const checks: (() => unknown)[] = [
    () => assertModel(inProject(services, workspace), routine.model),
    () =>
      (usesGithub || triggers.some(isPolled)) &&
      secretNamed(services, services.settings().routines.github.token_secret),
    ...actions.map(
      (action) => () => "routine" in action && action.routine && findFixer(services, workspace, action.routine),
    ),
    ...triggers.map(
      ({ type }) =>
        () =>
          type.endsWith(".message") && assertHeard(services, type),
    ),
    ...destinations.map((destination) => () => {
      if (destination.type === "channel")
        return isChatTriggered && !destination.channel ? undefined : chatOf(services.store, destination);
      const smtp = destination.type === "email" ? smtpSettingsOf(services) : undefined;
      const secret = destination.type === "email" ? smtp?.user && smtp.password_secret : addressSecretOf(destination);
      return secret && secretNamed(services, secret);
    }),
  ];
  return [...new Set(checks.flatMap(failureOf))];
}

function assertModel(services: Services, model: string | null): void {
  // Workers have keys of their own. A gateway that is being installed has its queue only in its environment.
  if (queueLinkOf(services) || services.env.PALYRA_QUEUE || chooseModel(services, model ?? undefined)) return;
  throw new PalyraError("precondition", "No model is set up. Run palyra setup, which stores a key.");
}

function assertHeard({ store }: Services, type: Trigger["type"]): void {
  if (listChannels(store).some(({ provider, enabled }) => enabled && type === `${provider}.message`)) return;
  throw new PalyraError("precondition", `No channel hears ${type}. Add one with palyra channels add.`);
}

function failureOf(check: () => unknown): string[] {
  try {
    check();
    return [];
  } catch (error) {
    return [toFailure(error).message];
  }
}
