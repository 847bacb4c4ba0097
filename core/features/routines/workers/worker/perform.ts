import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import { executeRun, outcomeOf } from "../../../../agent/loop/execute-run.ts";
import type { RunHost } from "../../../../agent/loop/host.ts";
import { type RunModels, runStartOf, selectModels } from "../../../../agent/loop/run-models.ts";
import { SessionServers } from "../../../../agent/mcp/sessions.ts";
import { BackgroundCommands } from "../../../../agent/tools/background-commands.ts";
import { outwardTools } from "../../../../agent/tools/outward.ts";
import { PalyraError, unlessItFails, validate } from "../../../../base/errors.ts";
import { Mutex } from "../../../../base/mutex.ts";
import { outputFolderOf } from "../../../../base/state-paths.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { RunOutcome } from "../../../../schema/events.ts";
import { projectFolder, type RunContext } from "../../../../schema/run-policy.ts";
import { Settings } from "../../../../schema/settings/settings.ts";
import { Parked, throwIfParked } from "../../../../schema/wait.ts";
import { chooseModel } from "../../../../services/models/choose.ts";
import { Sandbox } from "../../../../services/sandbox/sandbox.ts";
import { adoptDependency } from "../../../../services/workspace/clones/dependencies.ts";
import { askGit, checkOut, git, type GitContext } from "../../../../services/workspace/clones/git.ts";
import { describeFailure, runRoutineCommand } from "../../clone/command.ts";
import { runPolicyOf } from "../../executions/run-policy.ts";
import { takeBaseline } from "../../patch/capture.ts";
import {
  type InputOf,
  type JobSpec,
  mayGoOn,
  type Resumption,
  STAGED_PATCH,
  type WorkspaceBundle,
} from "../protocol.ts";
import { tar } from "../tar.ts";
import { WorkerChecks } from "./checks.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";
import { type HeldClone, holdClone, type Layout, markReady, releaseClone, removeClone } from "./held-clones.ts";
import { keepClone } from "./kept-clones.ts";
import { MovedPaths } from "./moved-paths.ts";
import { remoteHost } from "./remote-host.ts";
import { StoredPatch } from "./stored-patch.ts";

type Report = InputOf<"finish">;
type NumberEvents = (host: RunHost) => RunHost;

/** A job that the gateway has started or resumed for this worker. */
interface StartedJob {
  services: Services;
  rpc: GatewayRpc;
  spec: JobSpec;
  models: RunModels;
  held: HeldClone;
  /** What the clone is made from, or its layout if it is there already. */
  source: WorkspaceBundle | Layout;
  clone: string;
  run: RunContext;
  patch: StoredPatch;
  moved?: MovedPaths;
}

/** Does a claimed run until it ends or must wait. Returns what the gateway was told of that. */
export async function perform(own: Services, rpc: GatewayRpc, spec: JobSpec, abort: AbortController): Promise<Report> {
  let held: HeldClone | undefined;
  let report: Report;
  try {
    held = holdClone(own, spec.executionId, spec.resumed?.clone);
    report = await work(await begin(own, rpc, spec, held, abort.signal), abort);
  } catch (error) {
    const outcome = outcomeOf(error, abort.signal);
    report = { outcome, failure: outcome.error };
  }
  // First, since the run may be offered again at once.
  if (held) releaseClone(own, held.id);
  const redacted = redactor(own)(report);
  await rpc("finish", redacted);
  if (held && !mayGoOn(report.outcome)) await removeClone(own, held.id);
  return redacted;
}

/** The run starts before the clone is made, so that one whose setup kills its worker can be quarantined too. */
async function begin(
  own: Services,
  plainRpc: GatewayRpc,
  spec: JobSpec,
  held: HeldClone,
  signal: AbortSignal,
): Promise<StartedJob> {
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
  // A resumed run keeps its model where it can, since that has the conversation cached.
  const earlier = spec.resumed?.model;
  const canKeepModel = unlessItFails(() => earlier && chooseModel(services, earlier));
  const models = await selectModels(services, {
    session,
    settings,
    prompt: spec.prompt,
    model: spec.model ?? (canKeepModel ? earlier : undefined),
    headless: true,
  });

  const { folder } = held;
  const source = held.layout ?? (await plainRpc("parcel", {}, signal));
  const clone = "root" in source ? source.root : join(folder, source.name || "workspace");
  const cwd = "root" in source ? source.cwd : join(clone, source.folder);
  const ids = await plainRpc("start", { cwd, ...runStartOf(models) });
  const storedCwd = spec.resumed?.cwd ?? cwd;
  const moved = storedCwd === cwd ? undefined : new MovedPaths(storedCwd.slice(0, folder.length - cwd.length), folder);
  const rpc = moved?.wrap(plainRpc) ?? plainRpc;
  const outputFolder = outputFolderOf(services.paths, ids.sessionId);
  // The project's settings and rules come from the gateway. `folder` holds none, and the clone's do not count.
  const runPolicy = runPolicyOf({ ...spec.routine, workspace: folder, allow: [] }, spec.tools);
  const run = { ...ids, cwd, others: [], outputFolder, runPolicy, canPark: true, questions: new Mutex(), signal };
  const patch = new StoredPatch(services, rpc, run, spec.resumed?.digests);
  return { services, rpc, spec, models, held, source, clone, run, patch, moved };
}

async function work(job: StartedJob, abort: AbortController): Promise<Report> {
  const { services, rpc, spec, held, source, clone, run, patch, moved } = job;
  const checks = spec.routine.verify.length > 0 ? new WorkerChecks(job) : undefined;
  // If this fails, the stored patch stays as it is.
  const { layout, conflicts } =
    "root" in source ? { layout: source, conflicts: [] } : await prepare(job, source, checks);
  markReady(services, held.id, layout);
  const note = await rpc("ready", { clone: held.id, conflicts });
  if (moved) moved.note = note;

  const outcome = await runRounds(job, checks, layout, abort).catch((error: unknown): Report["outcome"] =>
    error instanceof Parked && !abort.signal.aborted
      ? { status: "waiting", wait: error.wait }
      : outcomeOf(error, abort.signal),
  );
  // An edit may still lack its result, and the stored patch must not be ahead of the journal.
  if (outcome.status === "interrupted") return { outcome };
  const found = await patch.update();
  if (outcome.status === "waiting") return { outcome };
  // This throws if the run has failed only because its lease is gone. The clone must then stay where it is.
  await rpc("terms", {});
  // The clone then has the only copy of something that the run made.
  const keep = (): string => keepClone(services, clone, spec.routine.id, run.runId);
  if (!("files" in found)) return { outcome, failure: found, kept: keep() };
  return { outcome, failure: checks?.denial, kept: found.left.length > 0 ? keep() : undefined };
}

/** Makes the clone, with what the run has changed so far. */
async function prepare(
  { services, rpc, spec, clone, patch, run: { cwd, outputFolder, signal } }: StartedJob,
  parcel: WorkspaceBundle,
  checks?: WorkerChecks,
): Promise<{ layout: Layout; conflicts: string[] }> {
  const context = { services, signal };
  const { routine, resumed } = spec;
  if (resumed?.problem)
    throw new PalyraError("precondition", `It cannot go on without the clone that it had. ${resumed.problem}`);
  await unpack(context, rpc, parcel, clone);
  if (routine.setup) {
    const setup = await runRoutineCommand(context, routine.setup, cwd);
    await rpc("setup", redactor(services)(setup));
    if (setup.status !== "completed") throw new Error(`The setup ${describeFailure(setup)}`);
  }
  const base = await checks?.keepBase(parcel.commit);
  const installed = parcel.whole?.installed.map((path) => posix.relative(parcel.folder, path));
  await takeBaseline(context, { cwd }, installed);
  return { layout: { root: clone, cwd, outputFolder, base }, conflicts: await patch.restore() };
}

async function runRounds(
  job: StartedJob,
  checks: WorkerChecks | undefined,
  { base }: Layout,
  abort: AbortController,
): Promise<RunOutcome> {
  // Each round's loop counts its events from 1, and the gateway takes an ordinal that it knows for a repeat.
  let appended = 0;
  const numbered: NumberEvents = (host) => {
    const start = appended;
    return { ...host, append: (ordinal, event) => host.append((appended = start + ordinal), event) };
  };
  const runRound = (resumed: Resumption | undefined): Promise<RunOutcome> =>
    runLoopIn(job, resumed, numbered, abort).catch((error: unknown) => {
      throwIfParked(error);
      return outcomeOf(error, abort.signal);
    });
  for (let { resumed } = job.spec; ; resumed = undefined) {
    const outcome = resumed?.round ?? (await runRound(resumed));
    if (!checks || !base) return outcome;
    abort.signal.throwIfAborted();
    if (!(await checks.asksForRound(base, outcome))) return outcome;
  }
}

async function runLoopIn(
  job: StartedJob,
  resumed: Resumption | undefined,
  numbered: NumberEvents,
  abort: AbortController,
): Promise<RunOutcome> {
  const { services, spec, models, run } = job;
  const background = new BackgroundCommands(run.outputFolder);
  const sandbox = new Sandbox(run.sessionId, job.held.temporaryFolder);
  const servers = new SessionServers(services);
  let hasExpired = resumed?.hasExpiredApproval ?? false;
  const context = { ...run, isResumed: resumed !== undefined, temporaryFolder: sandbox.temporaryFolder };
  const supplied = {
    host: numbered(remoteHost(job, context, () => (hasExpired = true))),
    models,
    isScripted: true,
    roundStart: resumed?.roundStart,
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

/** Makes the clone at `root` from what the gateway has packed. It has no remote, so nothing can be pushed from it. */
async function unpack(context: GitContext, rpc: GatewayRpc, parcel: WorkspaceBundle, root: string): Promise<void> {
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
