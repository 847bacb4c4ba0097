import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { toFailure, unlessItFails } from "../../base/errors.ts";
import { startChild } from "../../base/processes/child.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import { commandEnvironment, toolEnvironment } from "../../platform/environment.ts";
import type { Services } from "../../platform/services.ts";
import { damageOf } from "../../platform/store/faults.ts";
import type { Check } from "../../schema/check.ts";
import { Settings } from "../../schema/settings/settings.ts";
import { describeProfile, isUsable } from "../../services/models/auth/health.ts";
import { listProfiles } from "../../services/models/auth/profiles.ts";
import { chooseModel } from "../../services/models/choose.ts";
import { sandboxProblem } from "../../services/sandbox/availability.ts";
import { firstDamagedEvent } from "../../services/sessions/journal.ts";
import { projectSettings } from "../../services/settings/project.ts";
import { isTaken } from "../../services/workspace/commit/lock.ts";
import { incompletePatches } from "../../services/workspace/commit/rollback.ts";
import { ripgrepProgram } from "../../services/workspace/files/ripgrep.ts";

const TRIAL_TIMEOUT_MS = 10_000;

type Finding = Omit<Check, "id">;

interface Subject {
  services: Services;
  cwd: string;
  /** Undefined when they cannot be read. */
  settings: Settings | undefined;
}

const CHECKS: Record<string, (subject: Subject) => Finding | Promise<Finding>> = {
  node: checkNode,
  store: checkStore,
  settings: checkSettings,
  model: checkModel,
  auth: checkProfiles,
  ripgrep: checkRipgrep,
  shell: checkShell,
  sandbox: checkSandbox,
  patches: checkPatches,
};

/** Tries each thing that Palyra depends on, and contacts nothing. */
export function runChecks(services: Services, cwd: string): Promise<Check[]> {
  const subject = { services, cwd, settings: readableSettings(services, cwd) };
  return Promise.all(
    Object.entries(CHECKS).map(async ([id, check]): Promise<Check> => {
      try {
        return { id, ...(await check(subject)) };
      } catch (error) {
        return { id, status: "failed", message: toFailure(error).message };
      }
    }),
  );
}

function readableSettings(services: Services, cwd: string): Settings | undefined {
  // Their own check says why.
  return unlessItFails(() => projectSettings(services, cwd).settings);
}

function checkNode(): Finding {
  const version = process.versions.node;
  if (version.localeCompare("20.19", "en", { numeric: true }) >= 0) return { status: "ok", message: version };
  return { status: "failed", message: `${version} is too old. Install Node 20.19 or later.` };
}

function checkStore({ services: { store } }: Subject): Finding {
  const verdict = store.get<{ quick_check: string }>("PRAGMA quick_check(1)")?.quick_check;
  if (verdict !== "ok") throw damageOf(store.file, verdict?.split("\n").at(-1) ?? "it fails SQLite's check");
  const torn = firstDamagedEvent(store);
  if (torn) throw damageOf(store.file, `event ${torn.seq} cannot be read`);
  // A store that is read-only, or that another process holds, shows only to a write.
  store.run("UPDATE format SET version = version");
  const sqlite = store.get<{ version: string }>("SELECT sqlite_version() AS version")?.version;
  return { status: "ok", message: `${store.file}, on SQLite ${sqlite}` };
}

function checkSettings({ services, cwd }: Subject): Finding {
  const { notice } = projectSettings(services, cwd);
  return notice ? { status: "warning", message: notice } : { status: "ok", message: services.paths.configFile };
}

function checkModel({ services, settings }: Subject): Finding {
  if (!settings) return { status: "warning", message: "Not checked. Fix the settings first." };
  const choice = chooseModel({ ...services, settings: () => settings });
  if (!choice) return { status: "failed", message: "No model is set up. Run: palyra setup" };
  if (choice.kind === "deterministic") {
    return { status: "warning", message: `${choice.name} is an offline stand-in. For a real model, run: palyra setup` };
  }
  const key = choice.key ? `the key in ${choice.key.source}` : "no key";
  return { status: "ok", message: `${choice.name} at ${new URL(choice.baseUrl).host}, with ${key}; not contacted` };
}

function checkProfiles({ services, settings }: Subject): Finding {
  if (!settings) return { status: "warning", message: "Not checked. Fix the settings first." };
  const profiles = listProfiles(services).map((profile) => describeProfile(services, profile));
  const problems = profiles.filter((profile) => !isUsable(profile)).map(({ message }) => message);
  if (problems.length > 0) return { status: "warning", message: problems.join(" ") };
  return { status: "ok", message: profiles.map(({ id, kind }) => `${id} (${kind})`).join(", ") || "No profiles." };
}

async function checkRipgrep({ services, cwd, settings = Settings.parse({}) }: Subject): Promise<Finding> {
  const trial = await tryProgram(
    await ripgrepProgram(),
    ["--version"],
    cwd,
    toolEnvironment(services.env, settings, cwd),
  );
  if (trial.works) return { status: "ok", message: trial.said };
  return { status: "failed", message: `It does not run (${trial.said}). Install ripgrep, so that rg is on PATH.` };
}

async function checkShell({ services, cwd, settings = Settings.parse({}) }: Subject): Promise<Finding> {
  const env = await commandEnvironment(services.env, settings);
  const shell = shellProgram(env);
  const [program, args] = shell.invocation("exit 0");
  const trial = await tryProgram(program, args, cwd, env);
  const wayOut = process.platform === "win32" ? "Install Git for Windows, which has bash." : "Install bash.";
  if (!trial.works) return { status: "failed", message: `${program} does not run (${trial.said}). ${wayOut}` };
  if (shell.name === "bash") return { status: "ok", message: program };
  return { status: "warning", message: `Commands run in ${shell.name}, though models write bash best. ${wayOut}` };
}

async function checkSandbox({ services, cwd, settings = Settings.parse({}) }: Subject): Promise<Finding> {
  const problem = await sandboxProblem(services, { cwd }, settings);
  if (!problem) return { status: "ok", message: "It confines the commands of the mode auto." };
  return { status: "warning", message: `There is none, so auto asks before commands. ${problem}` };
}

function checkPatches({ services }: Subject): Finding {
  const cutShort = incompletePatches(services.store).filter(({ root }) => existsSync(root) && !isTaken(services, root));
  if (cutShort.length === 0) return { status: "ok", message: "None was cut short." };
  const found = cutShort.map(({ title, root }) => `A patch (${title}) was cut short in ${root}.`).join(" ");
  return { status: "warning", message: `${found} It may be half applied. To recover, run there: palyra patch list` };
}

async function tryProgram(
  program: string,
  args: string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
): Promise<{ works: boolean; said: string }> {
  const child = startChild(program, args, { cwd, env, signal: timeoutSignal(TRIAL_TIMEOUT_MS) });
  const [output, complaint, { code }] = await Promise.all([text(child.stdout), text(child.stderr), child.ended]);
  const [said] = (output + complaint).trim().split("\n");
  return { works: code === 0, said: said || "it said nothing" };
}
