import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import { executeRun, outcomeOf } from "../../../../agent/loop/execute-run.ts";
import type { RunHost } from "../../../../agent/loop/host.ts";
import { type RunModels, runStartOf, selectModels } from "../../../../agent/loop/run-models.ts";
import { SessionServers } from "../../../../agent/mcp/sessions.ts";
import { BackgroundCommands } from "../../../../agent/tools/background-commands.ts";
import { outwardTools } from "../../../../agent/tools/outward.ts";
import { toFailure, validate } from "../../../../base/errors.ts";
import { Mutex } from "../../../../base/mutex.ts";
import { realLocation } from "../../../../base/paths.ts";
import { outputFolderOf } from "../../../../base/state-paths.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { RunOutcome } from "../../../../schema/events.ts";
import { projectFolder, type RunContext } from "../../../../schema/run-policy.ts";
import { Settings } from "../../../../schema/settings/settings.ts";
import { Sandbox } from "../../../../services/sandbox/sandbox.ts";
import { adoptDependency } from "../../../../services/workspace/clones/dependencies.ts";
import { removeFolder } from "../../../../services/workspace/clones/folders.ts";
import { askGit, checkOut, git, type GitContext } from "../../../../services/workspace/clones/git.ts";
import type { Change, Version } from "../../../../services/workspace/version.ts";
import { describeFailure, runRoutineCommand } from "../../clone/command.ts";
import { runPolicyOf } from "../../executions/run-policy.ts";
import { findPatch, forgetBaseline, takeBaseline } from "../../patch/capture.ts";
import { type InputOf, type JobSpec, STAGED_PATCH, type WorkspaceBundle } from "../protocol.ts";
import { tar } from "../tar.ts";
import { WorkerChecks } from "./checks.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";
import { keepClone } from "./kept-clones.ts";
import { remoteHost } from "./remote-host.ts";

const PIECE_BYTES = 1024 * 1024;

type Report = InputOf<"finish">;
type NumberEvents = (host: RunHost) => RunHost;

/** A job that the gateway has started for this worker. */
interface StartedJob {
  services: Services;
  rpc: GatewayRpc;
  spec: JobSpec;
  models: RunModels;
  clone: string;
  run: RunContext;
}

/** Does a claimed run in `folder`, and uploads its patch. Returns how it ended. */
export async function perform(own: Services, rpc: GatewayRpc, folder: string, abort: AbortController): Promise<Report> {
  const job = await begin(own, rpc, folder, abort.signal).catch((error: unknown) => outcomeOf(error, abort.signal));
  const report = "status" in job ? { outcome: job, failure: job.error } : await work(job, abort);
  const redacted = redactor(own)(report);
  await rpc("finish", redacted);
  return redacted;
}

/** The run starts before the clone is made, so that a setup that kills its worker counts against it too. */
async function begin(own: Services, rpc: GatewayRpc, wanted: string, signal: AbortSignal): Promise<StartedJob> {
  const spec = await rpc("brief", {}, signal);
  const shared = validate(Settings, spec.settings, "The gateway's settings");
  const given = Object.keys(spec.settings).map((key) => [key, shared[key as keyof Settings]] as const);
  // Nobody can undo anything in a clone that is gone when the run ends.
  const settings = {
    ...own.settings(),
    ...Object.fromEntries(given),
    checkpoints: { ...shared.checkpoints, commands: false },
  };
  const services = { ...own, settings: () => settings };
  const session = { id: "", mode: spec.routine.mode, model: null, reasoning_effort: null };
  const models = await selectModels(services, {
    session,
    settings,
    prompt: spec.prompt,
    model: spec.model,
    headless: true,
  });

  mkdirSync(wanted, { recursive: true, mode: 0o700 });
  const folder = realLocation(wanted);
  const clone = join(folder, spec.parcel.name || "workspace");
  const cwd = join(clone, spec.parcel.folder);
  const ids = await rpc("start", { cwd, ...runStartOf(models) });
  const outputFolder = outputFolderOf(services.paths, ids.sessionId);
  // The project's settings and rules come from the gateway. `folder` holds none, and the clone's do not count.
  const runPolicy = runPolicyOf({ ...spec.routine, workspace: folder, allow: [] }, spec.tools);
  const run = { ...ids, cwd, others: [], outputFolder, runPolicy, questions: new Mutex(), signal };
  return { services, rpc, spec, models, clone, run };
}

async function work(job: StartedJob, abort: AbortController): Promise<Report> {
  const { services, spec, clone } = job;
  const { runId, cwd, outputFolder } = job.run;
  const checks = spec.routine.verify.length > 0 ? new WorkerChecks(job) : undefined;
  const outcome = await prepare(job, checks)
    .then(() => runRounds(job, checks, abort))
    .catch((error: unknown) => outcomeOf(error, abort.signal));
  // The clone then has the only copy of something that the run made.
  const keep = (): string => keepClone(services, clone, spec.routine.id, runId);
  try {
    // There is none if the run never got as far as a baseline.
    const { files = [], left } = (await findPatch(services, cwd, runId)) ?? {};
    await upload(job.rpc, files);
    const ofChecks = { is_checked: checks?.hasChecked(files), failure: checks?.denial };
    return { outcome, left, ...ofChecks, kept: left?.length ? keep() : undefined };
  } catch (error) {
    const { kind, message } = toFailure(error);
    // The clone moves, and a note gives its new place.
    return { outcome, failure: { kind, message: message.replace(` They are in ${cwd}.`, "") }, kept: keep() };
  } finally {
    forgetBaseline(services.store, cwd);
    await removeFolder(outputFolder);
  }
}

async function prepare(
  { services, rpc, spec, clone, run: { cwd, signal } }: StartedJob,
  checks?: WorkerChecks,
): Promise<void> {
  const context = { services, signal };
  const { parcel, routine } = spec;
  await unpack(context, rpc, parcel, clone);
  if (routine.setup) {
    const setup = await runRoutineCommand(context, routine.setup, cwd);
    await rpc("setup", redactor(services)(setup));
    if (setup.status !== "completed") throw new Error(`The setup ${describeFailure(setup)}`);
  }
  await checks?.keepBase();
  const installed = parcel.whole?.installed.map((path) => posix.relative(parcel.folder, path));
  await takeBaseline(context, { cwd }, installed);
}

async function runRounds(
  job: StartedJob,
  checks: WorkerChecks | undefined,
  abort: AbortController,
): Promise<RunOutcome> {
  // Each round's loop counts its events from 1, and the gateway takes an ordinal that it knows for a repeat.
  let appended = 0;
  const numbered: NumberEvents = (host) => {
    const start = appended;
    return { ...host, append: (ordinal, event) => host.append((appended = start + ordinal), event) };
  };
  for (;;) {
    const outcome = await runLoopIn(job, numbered, abort).catch((error: unknown) => outcomeOf(error, abort.signal));
    if (abort.signal.aborted || !(await checks?.asksForRound(outcome))) return outcome;
  }
}

async function runLoopIn(
  { services, rpc, spec, models, clone, run }: StartedJob,
  numbered: NumberEvents,
  abort: AbortController,
): Promise<RunOutcome> {
  const background = new BackgroundCommands(run.outputFolder);
  const sandbox = new Sandbox(run.sessionId);
  const servers = new SessionServers(services);
  let hasExpired = false;
  const context = { ...run, temporaryFolder: sandbox.temporaryFolder };
  const supplied = {
    host: numbered(remoteHost(services, rpc, context, clone, () => (hasExpired = true))),
    models,
    isScripted: true,
    audience: spec.hasApprover ? ("approver" as const) : ("nobody" as const),
    settings: services.settings(),
    settingsNotice: spec.settingsNotice,
    clientPrompt: { mode: "append" as const, text: spec.briefing },
    outwardTools: outwardTools.filter(({ name }) => spec.outwardTools.includes(name)),
    background,
    sandbox,
    openServers(): SessionServers {
      servers.refresh(run.cwd, projectFolder(run));
      return servers;
    },
    hasExpiredApproval: () => hasExpired,
  };
  return executeRun(services, context, supplied, abort).finally(async () => {
    await Promise.all([background.close(), servers.close()]);
    await sandbox.close();
  });
}

/** Sends the patch, a file at a time. */
async function upload(rpc: GatewayRpc, files: Change[]): Promise<void> {
  const pieceOf = (side: Version | null, start: number): InputOf<"change">["before"] =>
    side && { mode: side.mode, content: side.content.toString("base64", start, start + PIECE_BYTES) };
  for (const { path, before, after } of files) {
    const size = Math.max(1, before?.content.length ?? 0, after?.content.length ?? 0);
    for (let start = 0; start < size; start += PIECE_BYTES) {
      await rpc("change", { path, before: pieceOf(before, start), after: pieceOf(after, start) });
    }
  }
}

/** Makes the clone at `root` from what the gateway has packed. It has no remote, so nothing can be pushed from it. */
export async function unpack(
  context: GitContext,
  rpc: GatewayRpc,
  parcel: WorkspaceBundle,
  root: string,
): Promise<void> {
  const { commit, shallow, hasFiles, folder, whole } = parcel;
  const withPart = async (part: InputOf<"read">["part"], use: (file: string) => Promise<unknown>): Promise<void> => {
    const file = `${root}.${part}`;
    for (let offset = 0; ;) {
      const chunk = Buffer.from(await rpc("read", { part, offset }, context.signal), "base64");
      if (chunk.length === 0) break;
      await appendFile(file, chunk);
      offset += chunk.length;
    }
    await use(file);
    rmSync(file);
  };

  mkdirSync(root, { recursive: true });
  if (commit) {
    const format = commit.length === 64 ? ["--object-format=sha256"] : [];
    await git(context, root, ["init", "--quiet", ...format]);
    if (shallow) writeFileSync(join(root, ".git", "shallow"), shallow);
    const refs = ["HEAD", "+refs/tags/*:refs/tags/*", "+refs/remotes/origin/*:refs/remotes/origin/*"];
    await withPart("bundle", (file) => git(context, root, ["fetch", "--quiet", "--no-auto-gc", file, ...refs]));
    if (whole) await git(context, root, ["update-ref", "--no-deref", "HEAD", commit]);
    else await checkOut(context, root, commit);
  }
  if (hasFiles) {
    const extract = (file: string): string[] => ["-xpf", basename(file), "--no-same-owner", "-C", basename(root)];
    await withPart("files", (file) => tar(context, dirname(root), extract(file)));
  }
  if (whole && commit) {
    await git(context, root, ["read-tree", commit]);
    // Git refuses an empty patch, and the index of an unfinished merge gives none that applies.
    await askGit(context, root, ["apply", "--cached", "--whitespace=nowarn", STAGED_PATCH]);
    rmSync(join(root, STAGED_PATCH));
  }
  if (whole) for (const path of whole.installed) await adoptDependency(context, root, path, whole.installedIn);
  mkdirSync(join(root, folder), { recursive: true });
}
