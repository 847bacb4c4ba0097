import { join, posix } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { realLocation } from "../../../base/paths.ts";
import { count, excerpt, oneLine, someOf, startOf } from "../../../base/text.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { redactor } from "../../../platform/secrets/redact.ts";
import type { RulePattern } from "../../../schema/approval.ts";
import type { Landing, LandingRequest } from "../../../schema/records/landing.ts";
import { type CheckRun, NOT_VERIFIED } from "../../../schema/verification.ts";
import { describeReceipt } from "../../../schema/verification-wording.ts";
import { appendAudit } from "../../../services/audit/log.ts";
import { assertReach } from "../../../services/sessions/access.ts";
import { projectSettings } from "../../../services/settings/project.ts";
import { withCleanClone } from "../../../services/verify/checks.ts";
import type { CheckContext } from "../../../services/verify/context.ts";
import { type Base, captureBase, keepSetup } from "../../../services/workspace/clones/base.ts";
import { listProject } from "../../../services/workspace/clones/listing.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { stampOf } from "../../../services/workspace/disk.ts";
import type { Plan } from "../../../services/workspace/plan/plan.ts";
import { toTouchedFiles } from "../../../services/workspace/plan/previews.ts";
import { openWorkspace } from "../../../services/workspace/recovery.ts";
import { contextWithoutRun, type Workspace } from "../../../services/workspace/workspace.ts";
import { describeFailure, runRoutineCommand } from "../clone/command.ts";
import { type ExecutionRow, findRow, updateRow } from "../executions/rows.ts";
import { commitFor, titleOf, waysOutFor } from "../patch/apply.ts";
import { toRule } from "../routine.ts";
import { type Candidate, checksLandedSince, findCandidates, targetOf } from "./candidates.ts";
import { canMerge, Combinations, inFolder, Outdated, type Trial } from "./combinations.ts";
import { CommitBuilder } from "./commits.ts";
import { selectPatches } from "./queue.ts";
import { withLandingTurn } from "./turns.ts";

const MAX_ROUNDS = 3;
const SUBJECT_LENGTH = 72;
const MAX_PROMPT_IN_MESSAGE = 2000;
const NO_TRIAL: Trial = { changes: [], runs: [] };

/** One try at a landing, on one state of the checkout. */
interface Round {
  context: OperationContext;
  request: LandingRequest;
  /** Its root is the real path of the top of the checkout. */
  workspace: Workspace;
  /** Shared by all rounds, so that the user is asked only once. */
  checking: CheckContext;
  /** Scratch space of its own. */
  folder: string;
}

interface Verdict {
  accepted: Candidate[];
  /** Of exactly those. */
  trial: Trial;
  held: Hold[];
}

interface Hold {
  candidate: Candidate;
  reason: string;
  /** Commands that the user can run about it. */
  waysOut: string[];
}

/** Merges patches with the checkout, checks the combination on a copy, and writes those that pass as one patch. */
export async function land(context: OperationContext, request: LandingRequest, signal: AbortSignal): Promise<Landing> {
  const target = targetOf(context, request.cwd, request.ids);
  const root = realLocation(target.here);
  // A remote caller may have been given only a folder of the checkout.
  await assertReach(context, { root: "folder" }, { root });
  return withLandingTurn(context, target.main, signal, async (scratch) => {
    const checking: CheckContext = {
      services: context,
      signal,
      notify: context.notify,
      project: root,
      folder: scratch,
      origin: { title: "Landing", requestId: request.request_id },
      approvalWaitMs: request.approval_wait_ms,
    };
    for (let rounds = 1; ; rounds++) {
      const { workspace } = await openWorkspace(context, root);
      try {
        return await runRound({ context, request, workspace, checking, folder: join(scratch, `round-${rounds}`) });
      } catch (error) {
        if (!(error instanceof Outdated)) throw error;
        if (rounds === MAX_ROUNDS) {
          const wayOut = "Stop what writes there, or have git ignore it.";
          throw new PalyraError(
            "precondition",
            `Nothing was landed in ${rounds} tries, as ${error.message}. ${wayOut}`,
          );
        }
        context.notify?.(`Starting again, as ${error.message}.`);
      }
    }
  });
}

async function runRound(round: Round): Promise<Landing> {
  const { context, request, workspace, checking, folder } = round;
  const { root } = workspace;
  const found = findCandidates(context, root, request.ids);
  // Another worktree has another branch, where the user may well want its tasks.
  const elsewhere = request.ids.length > 0 ? [] : found.filter(({ checkout }) => checkout !== root);
  const candidates = found.filter((candidate) => !elsewhere.includes(candidate));
  const left = elsewhere.map((candidate) => ({
    candidate,
    reason: `It was started in another worktree, ${candidate.checkout}. Land it there, or name it to land it here.`,
    waysOut: [],
  }));
  if (candidates.length === 0) return resultOf(round, { accepted: [], trial: NO_TRIAL, held: left });
  if (request.commit) await assertCommittable(round, candidates);

  const copy = candidates.flatMap((each) => each.routine.copy.map((glob) => posix.join(each.folder, glob)));
  const stamps = await stampsOf(checking, root);
  const base = await captureBase(checking, root, join(folder, "base"), { copy: [...new Set(copy)] });
  const verdict = await judge(round, base, candidates);

  return withWorkspaceLock(workspace, checking.signal, async () => {
    const now = await stampsOf(checking, root);
    const changed = [...new Set([...stamps.keys(), ...now.keys()])].filter(
      (path) => stamps.get(path) !== now.get(path),
    );
    if (changed.length > 0) throw new Outdated(someOf(changed));
    if (!candidates.every(({ row }) => hasSamePatch(row, findRow(context.store, row.id)))) {
      throw new Outdated("a task");
    }
    const written = request.dry_run ? {} : await write(round, verdict);
    return resultOf(round, { ...verdict, held: [...verdict.held, ...left] }, written);
  });
}

/** By path, what changes with each file that a copy of the checkout holds. */
async function stampsOf(checking: CheckContext, root: string): Promise<Map<string, string>> {
  const files = (await listProject(checking, root)).entries.filter(({ stats }) => !stats.isDirectory());
  return new Map(files.map(({ path, stats }) => [path, stampOf(stats).join()]));
}

async function assertCommittable({ workspace, folder }: Round, candidates: Candidate[]): Promise<void> {
  const mergeable: Candidate[] = [];
  for (const each of candidates) if (await canMerge(workspace, [each])) mergeable.push(each);
  await new CommitBuilder(contextWithoutRun(workspace), folder).assertPossible(mergeable);
}

async function judge({ context, workspace, checking }: Round, base: Base, candidates: Candidate[]): Promise<Verdict> {
  const setups = new Set(
    candidates.flatMap(({ folder, routine: { setup } }) => (setup ? inFolder(folder, setup) : [])),
  );
  checking.allow = rulesFor(candidates);
  checking.setup = setups.size === 1 ? [...setups][0] : null;
  const { commands } = projectSettings(context, workspace.root).settings.verify;
  const combinations = new Combinations(checking, workspace, await withSetups(checking, base, setups), commands);
  const landed = checksLandedSince(context, workspace.root, candidates);
  await combinations.keepPassing(
    landed.map(({ folder, command }) => inFolder(folder, command)),
    candidates,
  );
  const { accepted, failed } = await selectPatches(candidates, combinations);

  const held: Hold[] = [];
  for (const candidate of candidates.filter((each) => !accepted.includes(each))) {
    const combination = failed.get(candidate);
    const { refit, withMarkers } = waysOutFor(candidate.row);
    const reason = combination
      ? combinations.explainFailure(candidate, combination)
      : await combinations.explainConflict(candidate, accepted);
    held.push({ candidate, reason, waysOut: combination ? [refit] : [refit, withMarkers] });
  }
  return { accepted, held, trial: accepted.length > 0 ? await combinations.trial(accepted) : NO_TRIAL };
}

/** The checks run every patch's code, so a right counts only if each task has it. A host that one needs is the exception. */
function rulesFor(candidates: Candidate[]): RulePattern[] {
  const isShared = (typed: string): boolean => candidates.every(({ routine }) => routine.allow.includes(typed));
  const all = [...new Set(candidates.flatMap(({ routine }) => routine.allow))];
  return all.filter((typed) => isShared(typed) || toRule(typed).kind === "host").map(toRule);
}

/** A setup has no sandbox, so it runs before any patch is there. */
async function withSetups(checking: CheckContext, base: Base, setups: Set<string>): Promise<Base> {
  if (setups.size === 0) return base;
  return withCleanClone(checking, base, async (clone) => {
    for (const setup of setups) {
      checking.notify?.(`Running the setup: ${oneLine(setup, 100)}`);
      const record = await runRoutineCommand(checking, setup, clone.cwd);
      checking.signal.throwIfAborted();
      if (record.status === "completed") continue;
      throw new PalyraError("precondition", `Nothing was landed. The setup ${setup} ${describeFailure(record)}`);
    }
    return keepSetup(checking, base, clone);
  });
}

function hasSamePatch(earlier: ExecutionRow, now: ExecutionRow | undefined): boolean {
  return (["status", "patch_status", "finished_at"] as const).every((column) => earlier[column] === now?.[column]);
}

interface Written {
  patchId?: string | null;
  receipt?: number | null;
  commits?: Map<string, string>;
}

async function write(round: Round, { accepted, trial, held }: Verdict): Promise<Written> {
  const { context, request, workspace, checking, folder } = round;
  const { store } = context;
  checking.signal.throwIfAborted();
  store.transaction(() => {
    for (const { candidate, reason } of held) updateRow(store, candidate.row.id, { held_reason: reason });
  });
  const [first] = accepted;
  if (!first) return {};

  const title = accepted.length === 1 ? titleOf(store, first.row) : `Land ${count(accepted.length, "task")}`;
  const receipt = trial.runs.length > 0 ? recordReceipt(round, title, accepted, trial.runs) : null;
  const proof = describeReceipt({ ...NOT_VERIFIED, runs: trial.runs, receipt });
  const requests = accepted.map((each) => ({ ...each, message: redactor(context)(messageFor(each, accepted, proof)) }));
  const builder = new CommitBuilder(contextWithoutRun(workspace), folder);
  const commits = request.commit ? await builder.build(requests) : undefined;
  const plan: Plan = {
    kind: "edit",
    title,
    root: workspace.root,
    askedIn: realLocation(request.cwd),
    changes: trial.changes,
    git: commits?.git,
    notes: [],
  };
  const executionIds = accepted.map(({ row }) => row.id);
  return { patchId: await commitFor(workspace, plan, executionIds), receipt, commits: commits?.made };
}

function recordReceipt({ context, workspace }: Round, title: string, accepted: Candidate[], runs: CheckRun[]): number {
  const withoutOutput = runs.map(({ checks, ...run }) => ({
    ...run,
    checks: checks.map(({ command, exit_code }) => ({ command, exit_code })),
  }));
  return appendAudit(context, context.caller, {
    event: "landing.checked",
    subject: title,
    input: { project: workspace.root, tasks: accepted.map(({ id, row }) => ({ id, execution_id: row.id })) },
    details: { runs: withoutOutput },
  });
}

/** It holds the user's words and what Palyra saw. The model's own account is unchecked, so it is left out. */
function messageFor({ id, row, routine }: Candidate, accepted: Candidate[], proof: string[]): string {
  const prompt = (row.task_id ? routine.instructions : routine.name).replaceAll(/\r|\0/g, "").trim();
  const [firstLine = "", ...rest] = prompt.split("\n");
  const subject = excerpt(firstLine, SUBJECT_LENGTH);
  const body = firstLine.length <= SUBJECT_LENGTH ? rest.join("\n").trim() : prompt;
  const company = accepted.length > 1 ? `, together with ${count(accepted.length - 1, "other task")}` : "";
  const checked =
    proof.length > 0
      ? [`Checked by Palyra on the working tree${company}:`, ...proof].join("\n")
      : "No checks were run.";
  const trailer = `Palyra-${row.task_id ? "Task" : "Execution"}: ${id}`;
  return `${[subject, startOf(body, MAX_PROMPT_IN_MESSAGE), checked, trailer].filter(Boolean).join("\n\n")}\n`;
}

function resultOf({ request, workspace }: Round, { accepted, trial, held }: Verdict, written: Written = {}): Landing {
  const { patchId = null, receipt = null, commits } = written;
  return {
    landed: accepted.map(({ id }) => id),
    held: held.map(({ candidate: { id }, reason }) => ({ id, reason })),
    patch_id: patchId,
    details: {
      dry_run: request.dry_run,
      titles: Object.fromEntries(
        [...accepted, ...held.map(({ candidate }) => candidate)].map(({ id, routine }) => [id, routine.name]),
      ),
      ways_out: Object.fromEntries(held.map(({ candidate, waysOut }) => [candidate.id, waysOut])),
      commits: Object.fromEntries(commits ?? []),
      files_touched: toTouchedFiles(workspace.root, trial.changes),
      runs: trial.runs,
      receipt,
    },
  };
}
