import { randomUUID } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { basename, join, relative, resolve } from "node:path";
import { outwardToolsFor } from "../../../../agent/tools/outward.ts";
import { cloneAt } from "../../../../base/clone-record.ts";
import { realLocation } from "../../../../base/paths.ts";
import { assertFolder, projectOf } from "../../../../base/project.ts";
import { sha256 } from "../../../../base/sha256.ts";
import type { Services } from "../../../../platform/services.ts";
import { isOver } from "../../../../schema/execution-status.ts";
import type { RunPolicy } from "../../../../schema/run-policy.ts";
import { rulesInForce } from "../../../../services/approvals/rules.ts";
import { hasExpiredApproval } from "../../../../services/inbox/inbox.ts";
import { lastEvent } from "../../../../services/sessions/journal.ts";
import { getSession } from "../../../../services/sessions/sessions.ts";
import { projectSettings } from "../../../../services/settings/project.ts";
import {
  assertPlainRevision,
  type Base,
  copyWanted,
  resolveRevision,
  trackingRepository,
} from "../../../../services/workspace/clones/base.ts";
import { makeClone } from "../../../../services/workspace/clones/clone.ts";
import { copyAll } from "../../../../services/workspace/clones/copy.ts";
import { copyDependencies } from "../../../../services/workspace/clones/dependencies.ts";
import { clonesFolder, removeFolder } from "../../../../services/workspace/clones/folders.ts";
import { cloneRepository, commitOf, git } from "../../../../services/workspace/clones/git.ts";
import { cloneContextOf, revisionOf, storedBaseOf } from "../../clone/clone.ts";
import type { Job } from "../../executions/job.ts";
import { verificationOf } from "../../executions/records.ts";
import { type ExecutionRow, findRow, getRow } from "../../executions/rows.ts";
import type { Assignment } from "../../executions/run.ts";
import { loadFiles } from "../../patch/capture.ts";
import type { Routine } from "../../routine.ts";
import { progressOf } from "../claims.ts";
import { digestsOf } from "../patch-pieces.ts";
import {
  type InputOf,
  type JobSpec,
  type PolicySnapshot,
  type Resumption,
  SHARED_SETTINGS,
  STAGED_PATCH,
  type WorkspaceBundle,
} from "../protocol.ts";
import { tar } from "../tar.ts";

const CHUNK_BYTES = 1024 * 1024;
/** What a run may compare its commit with. */
const REFS = ["--tags", "--remotes=origin"];
/** A bundle serves every run of its commit for this long, unless one of those refs moves. */
const REUSE_MS = 3_600_000;
/** No run may take longer than a day. */
const LEFT_OVER_MS = 25 * 3_600_000;

export interface Packed {
  parcel: WorkspaceBundle;
  /** The file of each part. */
  parts: { bundle?: string; files?: string };
}

export function bundlesFolder(services: Services): string {
  return join(clonesFolder(services), "parcels");
}

export function filesPartOf(services: Services, executionId: string): string {
  return join(bundlesFolder(services), `${executionId}.tar`);
}

/** Packs what a worker needs in the place of a clone. It only reads the user's checkout, and works in `scratch`. */
export async function pack(job: Job, scratch: string): Promise<Packed> {
  const { workspace, copy } = job.routine;
  const base = storedBaseOf(job);
  if (base) return packBase(job, base, scratch);
  assertFolder(workspace);
  const source = realLocation(workspace);
  const repository = await trackingRepository(job, source);
  if (!repository) assertPlainRevision(revisionOf(job), source);
  const checkout = repository ?? source;
  const sides = { checkout, clone: join(scratch, "files"), folder: relative(checkout, source) };
  const { bundle, ...history } = repository
    ? await createBundle(job, repository, scratch)
    : { commit: null, shallow: "", bundle: undefined };

  const hasFiles = !repository || copy.length > 0;
  // These are not in git, and a later clone of the execution must get them as the first did.
  const files = filesPartOf(job.services, job.id);
  if (hasFiles && !existsSync(files)) {
    mkdirSync(join(sides.clone, sides.folder), { recursive: true, mode: 0o700 });
    await (repository ? copyWanted(cloneContextOf(job), sides, copy) : copyAll(job, sides));
    await tar(job, scratch, ["-cf", "files.tar", "-C", "files", "."]);
    renameSync(join(scratch, "files.tar"), files);
  }
  return {
    parcel: { name: basename(checkout), folder: sides.folder.replaceAll("\\", "/"), ...history, hasFiles },
    parts: { bundle, files: hasFiles ? files : undefined },
  };
}

/** The files of a clone of `base`, with its dependencies, and the history of its commit. */
async function packBase(job: Job, base: Base, scratch: string): Promise<Packed> {
  const context = cloneContextOf(job);
  const { root, cwd, commit } = await makeClone(context, base, join(scratch, "files"));
  await copyDependencies(context, root);
  const { bundle, ...history } = commit
    ? await createBundle({ ...job, commit }, base.checkout, scratch)
    : { commit, shallow: "", bundle: undefined };
  const staged = join(scratch, "staged.patch");
  const diff = ["diff-index", "--cached", "--patch", "--binary", "--ita-invisible-in-index", `--output=${staged}`];
  if (commit) await git(job, root, [...diff, commit]);
  // They borrow their objects from this machine.
  for (const path of base.repositories) await removeFolder(join(root, path, ".git"));
  if (commit) cpSync(staged, join(root, STAGED_PATCH));
  await tar(job, scratch, ["-cf", "files.tar", "-C", `files/${basename(root)}`, "."]);
  await removeFolder(root);

  const folder = relative(root, cwd).replaceAll("\\", "/");
  const whole = { installed: cloneAt(root)?.installed ?? [], installedIn: root };
  return {
    parcel: { name: basename(root), folder, ...history, hasFiles: true, whole },
    parts: { bundle, files: join(scratch, "files.tar") },
  };
}

async function createBundle(
  job: Job,
  repository: string,
  scratch: string,
): Promise<{ commit: string; shallow: string; bundle: string }> {
  const answer = await git(job, repository, ["rev-parse", "--git-path", "shallow", ...REFS]);
  const [shallowPath = "", ...tips] = answer.split("\n");
  const shallowFile = resolve(repository, shallowPath);
  const shallow = existsSync(shallowFile) ? readFileSync(shallowFile, "utf8") : "";
  const period = Math.floor(job.services.clock.now() / REUSE_MS);
  const bundled = (commit: string): { commit: string; shallow: string; bundle: string } => {
    const name = `${sha256(JSON.stringify([repository, commit, shallow, tips, period]))}.bundle`;
    return { commit, shallow, bundle: join(bundlesFolder(job.services), name) };
  };
  const revision = revisionOf(job);
  const known = typeof revision === "string" ? await commitOf(job, repository, revision) : undefined;
  if (known && existsSync(bundled(known).bundle)) return bundled(known);

  // A bundle is made from a ref, and none may be added to the user's repository.
  const clone = join(scratch, "repository");
  mkdirSync(scratch, { recursive: true, mode: 0o700 });
  await cloneRepository(job, repository, clone);
  const made = bundled(known ?? (await resolveRevision(job, repository, clone, revision)));
  if (existsSync(made.bundle)) return made;
  const unfinished = join(scratch, `${randomUUID()}.bundle`);
  await git(job, clone, ["update-ref", "--no-deref", "HEAD", made.commit]);
  await git(job, clone, ["bundle", "create", "--quiet", unfinished, "HEAD", ...REFS]);
  renameSync(unfinished, made.bundle);
  return made;
}

/** The next piece of a part, in base64. It is empty at the end. */
export async function readPart({ parts }: Packed, { part, offset }: InputOf<"read">): Promise<string> {
  const file = parts[part];
  if (file === undefined) return "";
  const handle = await open(file);
  const { buffer, bytesRead } = await handle
    .read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES), position: offset })
    .finally(() => handle.close());
  return buffer.toString("base64", 0, bytesRead);
}

/** Removes the bundles that no new run will use, and what a gateway that was killed has left. */
export async function pruneBundles(services: Services): Promise<void> {
  const folder = bundlesFolder(services);
  for (const name of existsSync(folder) ? await readdir(folder) : []) {
    const made = await stat(join(folder, name)).catch(() => undefined);
    const keptMs = name.endsWith(".bundle") ? 2 * REUSE_MS : LEFT_OVER_MS;
    const execution = findRow(services.store, basename(name, ".tar"));
    const isStale = execution ? isOver(execution) : made && made.mtimeMs < services.clock.now() - keptMs;
    if (isStale) await removeFolder(join(folder, name));
  }
}

export function jobSpecOf({ id: executionId, services, routine }: Job, assignment: Assignment): JobSpec {
  const { id, mode, setup, verify, max_usd, max_tokens } = routine;
  const { prompt, briefing, tools, runPolicy } = assignment;
  const { settings, notice } = projectSettings(services, runPolicy.project);
  return {
    executionId,
    routine: { id, mode, setup, verify, max_usd, max_tokens },
    prompt,
    briefing,
    model: modelOf(services, routine),
    tools,
    outwardTools: outwardToolsFor(services.store).map(({ name }) => name),
    hasApprover: routine.approval_wait_ms > 0,
    settings: Object.fromEntries(SHARED_SETTINGS.map((key) => [key, settings[key]])) as JobSpec["settings"],
    settingsNotice: notice,
    resumed: resumptionOf(services, getRow(services.store, executionId)),
  };
}

function resumptionOf({ store }: Services, row: ExecutionRow): Resumption | undefined {
  if (row.session_id === null || row.run_id === null) return undefined;
  const { clone, problem, round, roundStart } = progressOf(store, row.id);
  const verification = verificationOf(row);
  const started = lastEvent(store, row.session_id, "run.started");
  return {
    cwd: getSession(store, row.session_id).cwd,
    model: started?.routing ? undefined : started?.model,
    clone,
    problem,
    round,
    roundStart,
    digests: digestsOf(loadFiles(store, row.id)),
    verification: verification.runs.length > 0 ? verification : undefined,
    hasExpiredApproval: hasExpiredApproval(store, row.run_id),
  };
}

/** The model that the routine or its project names. Without one, a worker uses its own default. */
export function modelOf(services: Services, { model, workspace }: Routine): string | undefined {
  if (model !== null) return model;
  const { settings } = projectSettings(services, projectOf(workspace));
  return settings.model === services.settings().model ? undefined : settings.model;
}

export function policySnapshotOf(services: Services, sessionId: string, { project, allow }: RunPolicy): PolicySnapshot {
  const approvals = structuredClone(projectSettings(services, project).settings.approvals);
  for (const { kind, pattern } of allow) approvals.allow[kind].push(pattern);
  for (const { effect, kind, pattern } of rulesInForce(services, project, sessionId)) {
    approvals[effect][kind].push(pattern);
  }
  return { mode: getSession(services.store, sessionId).mode, approvals };
}
