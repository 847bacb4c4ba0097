import { randomUUID } from "node:crypto";
import { join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { startChild } from "../../base/processes/child.ts";
import { readOutput } from "../../base/processes/read-output.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { endOf } from "../../base/text.ts";
import { Timeout } from "../../base/timeout.ts";
import { commandEnvironment, withoutCredentials, withoutRepository } from "../../platform/environment.ts";
import { credentialsInFiles, findToolSettings, loadMasker } from "../../platform/secrets/load-masker.ts";
import type { CheckRecord, CheckRun } from "../../schema/verification.ts";
import { hasPassed } from "../../schema/verification-wording.ts";
import { fileRules, hostRules } from "../approvals/evaluate.ts";
import { sandboxProblem } from "../sandbox/availability.ts";
import { ConnectionGate, isRefusal } from "../sandbox/connections.ts";
import { type CommandProcess, Sandbox } from "../sandbox/sandbox.ts";
import { inProject } from "../settings/project.ts";
import type { Base } from "../workspace/clones/base.ts";
import { type Clone, makeClone, treeOf, writeChanges } from "../workspace/clones/clone.ts";
import { copyDependencies, withClonePaths } from "../workspace/clones/dependencies.ts";
import { removeFolder } from "../workspace/clones/folders.ts";
import type { Change } from "../workspace/version.ts";
import { CheckOutput } from "./check-output.ts";
import { type CheckContext, policyContextOf } from "./context.ts";
import { installsFor } from "./install.ts";
import { authorizeChecks } from "./permission.ts";

const PASSED_LENGTH = 1000;

export type CheckResult = Omit<CheckRun, "on">;

/** Runs all the commands, in order, on a clean clone with the patch. It throws a `denied` error if they may not run. */
export function runChecks(
  context: CheckContext,
  base: Base,
  patch: Change[],
  commands: string[],
): Promise<CheckResult> {
  return withCleanClone(context, base, (clone) => checkClone(context, clone, patch, commands));
}

export async function withCleanClone<Result>(
  context: CheckContext,
  base: Base,
  use: (clone: Clone) => Promise<Result>,
): Promise<Result> {
  const folder = join(context.folder, `.check-${randomUUID().slice(0, 8)}`);
  try {
    return await use(await makeClone(context, base, folder));
  } finally {
    await removeFolder(folder);
  }
}

/** Writes the patch into a clean clone, and runs the commands there. */
export async function checkClone(
  context: CheckContext,
  clone: Clone,
  patch: Change[],
  commands: string[],
): Promise<CheckResult> {
  const { cwd } = clone;
  const services = inProject(context.services, context.project);
  const problem = await sandboxProblem(services, policyContextOf(context, cwd), services.settings());
  await writeChanges(clone, patch);
  const installs = installsFor(patch, cwd, context.setup);
  await authorizeChecks(context, cwd, [...installs.map(({ command }) => command), ...commands], problem);

  const sandbox = problem ? undefined : new Sandbox(randomUUID());
  const facts = { tree: await treeOf(context, clone), sandboxed: sandbox !== undefined };
  const checks: CheckRecord[] = [];
  try {
    for (const { command, isRequired } of installs) {
      const install = await runCommand(context, sandbox, cwd, command);
      if (hasPassed(install) || isRequired) checks.push(install);
      // With the old dependencies, the checks would say nothing about the new ones.
      if (!checks.every(hasPassed)) return { ...facts, passed: false, checks };
    }
    for (const command of commands) checks.push(await runCommand(context, sandbox, cwd, command));
  } finally {
    await sandbox?.close();
  }
  return { ...facts, passed: checks.every(hasPassed), checks };
}

async function runCommand(
  context: CheckContext,
  sandbox: Sandbox | undefined,
  cwd: string,
  command: string,
): Promise<CheckRecord> {
  const services = inProject(context.services, context.project);
  const seconds = services.settings().verify.timeout_seconds;
  const masker = await loadMasker(services, context.signal, credentialsInFiles(findToolSettings(cwd)));
  const expired = new AbortController();
  const child = await start(context, sandbox, cwd, command, AbortSignal.any([context.signal, expired.signal]));
  const timeout = new Timeout(seconds * 1000, () => expired.abort());
  const output = new CheckOutput();
  const { code, stopped } = await readOutput(child, masker, (text) => output.add(text)).finally(() => timeout.stop());
  context.signal.throwIfAborted();

  // The copy is about to be removed, so a path into it would lead the model and the user nowhere.
  const text = output
    .text()
    .replaceAll(`${pathToFileURL(cwd).href}/`, "")
    .replaceAll(cwd + sep, "");
  if (code === 0 && !stopped) return { command, status: "completed", exit_code: 0, output: endOf(text, PASSED_LENGTH) };
  const remarks = (child.notes ?? []).map(explainRefusal);
  if (stopped) remarks.push(`Timed out after ${seconds} s (the setting verify.timeout_seconds).`);
  return {
    command,
    status: stopped ? "interrupted" : "failed",
    exit_code: stopped ? null : code,
    output: [text, ...remarks.map((remark) => `[${remark}]`)].join("\n").trim(),
  };
}

async function start(
  context: CheckContext,
  sandbox: Sandbox | undefined,
  cwd: string,
  command: string,
  signal: AbortSignal,
): Promise<CommandProcess> {
  const { project } = context;
  const services = inProject(context.services, project);
  const settings = services.settings();
  const users = withoutRepository(await commandEnvironment(services.env, settings, signal));
  // With CI set, runners do not watch, write no missing snapshot, and refuse a test that is marked `only`.
  const env = { CI: "true", ...withoutCredentials(users, settings) };
  if (!sandbox) {
    await copyDependencies(context, cwd);
    return startChild(...shellProgram(env).invocation(command), { cwd, env: withClonePaths(env, cwd), signal });
  }

  const policyContext = policyContextOf(context, cwd);
  const gate = new ConnectionGate(sandbox.connections, command, () => hostRules(context.services, policyContext));
  const rules = await fileRules(context.services, policyContext);
  const launch = { command, cwd, env, signal, services, settings, project, rules, gate, isCheck: true };
  return gate.follow(await sandbox.start(launch), () => false);
}

/** The gate's own words are about a run, in which the user can be asked. */
function explainRefusal(note: string): string {
  return isRefusal(note) ? note.replace(/No rule allowed it.*/, "A check reaches only the allowed hosts.") : note;
}
