import * as z from "zod";
import { type ErrorKind, PalyraError } from "../../base/errors.ts";
import { displayPath, realLocation } from "../../base/paths.ts";
import { excerpt, someOf } from "../../base/text.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { asTitle } from "../../schema/action.ts";
import { isUnanswered } from "../../schema/approval.ts";
import type { RunOutcome, StoredEvent } from "../../schema/events.ts";
import { modeInForce } from "../../schema/modes.ts";
import type { SlashCommand } from "../../schema/slash-commands.ts";
import { type GitChange, gitNames, summarizeGit } from "../../schema/workspace/git-change.ts";
import type { DoubtOptions, Gap } from "../../schema/workspace/result.ts";
import { describeGaps } from "../../schema/workspace/wording.ts";
import { getSession } from "../../services/sessions/sessions.ts";
import { checkIgnoredFolders } from "../../services/workspace/checkpoints/gaps.ts";
import { withWorkspaceLock } from "../../services/workspace/commit/lock.ts";
import { isInEffect, lastRedoable, lastUndoable, patchesOfRuns } from "../../services/workspace/history/queries.ts";
import {
  gitChangesOf,
  markPartial,
  markPartlyUndone,
  type PatchRecord,
} from "../../services/workspace/history/records.ts";
import {
  assertNoDoubts,
  hasDoubts,
  notUndone,
  settle,
  unsureCause,
  unsureOf,
} from "../../services/workspace/history/undo.ts";
import { planUndo, type UndoPlan } from "../../services/workspace/history/undo-plan.ts";
import { changesNothing } from "../../services/workspace/plan/plan.ts";
import { byRoot, eachRoot, type Workspace } from "../../services/workspace/workspace.ts";
import { callAsUser } from "../loop/call-tool.ts";
import type { Run } from "../loop/run.ts";
import { offer } from "../tools/change-files.ts";
import { tool } from "../tools/tool.ts";

interface Request extends DoubtOptions {
  name: SlashCommand["name"];
  runId?: string;
}

/** One root's share of the undo. */
interface Part {
  workspace: Workspace;
  patches: PatchRecord[];
  plan: UndoPlan;
}

interface Progress {
  left: Gap[];
  hasChanged: boolean;
  /** Sentences that say what was done in git. */
  inGit: string[];
  /** Some of what is left may be undone later. */
  canRetry: boolean;
}

/** `/undo` and `/redo`. Each is an ordinary edit, so the user sees its diff and the usual policy decides. */
export async function runUndoCommand(run: Run, command: SlashCommand): Promise<RunOutcome> {
  const { name } = command;
  const request = parseRequest(command);
  if (!request) {
    const usage = `send /${name} with nothing after it, or with a run's id`;
    return refuse(run, "invalid", `Nothing was done: ${usage}.`);
  }
  for (const workspace of eachRoot(run.workspace)) await checkIgnoredFolders(workspace);
  const named = request.runId && ofRun(run, request.runId).filter(({ kind }) => name === "undo" || kind === "undo");
  const selected = named || select(run, name);
  if (selected.length === 0) {
    return refuse(run, "not_found", `There is nothing to ${name} in ${request.runId ? "that run" : "this session"}.`);
  }
  const parts: Part[] = [];
  for (const [workspace, patches] of byRoot(run.workspace, selected)) {
    parts.push({ workspace, patches, plan: await planPart(run, workspace, patches, request.all) });
  }
  const plans = parts.map(({ plan }) => plan);
  if (run.isScripted) assertNoDoubts(plans, request);

  const total: Progress = { left: [], hasChanged: false, inGit: [], canRetry: false };
  for (const part of parts) {
    const result = await undoPart(run, part, request);
    if ("status" in result) return result;
    total.left.push(...result.left);
    total.inGit.push(...result.inGit);
    total.hasChanged ||= result.hasChanged;
    total.canRetry ||= result.canRetry;
  }
  return report(run, name, selected, total);
}

function parseRequest({ name, argument }: SlashCommand): Request | undefined {
  const words: string[] = argument.toLowerCase().match(/\S+/g) ?? [];
  const [runId, ...others] = words.filter((word) => word !== "--all" && word !== "--skip-changed");
  if (others.length > 0 || (runId && !/^[\da-f-]{4,36}$/.test(runId))) return undefined;
  return { name, runId, all: words.includes("--all"), skip_changed: words.includes("--skip-changed") };
}

function planPart(run: Run, workspace: Workspace, patches: PatchRecord[], all: boolean): Promise<UndoPlan> {
  return withWorkspaceLock(workspace, run.signal, () => planUndo(workspace, patches, all));
}

/** Undoes what is certain, and then asks about the rest. Returns the run's outcome if it cannot go on. */
async function undoPart(
  run: Run,
  { workspace, patches, plan }: Part,
  { name, skip_changed }: Request,
): Promise<Progress | RunOutcome> {
  const { store } = workspace.services;
  const from = (await run.log.journal()).length;
  // Until the end, since the run may be cancelled between the two steps.
  markPartlyUndone(store, plan.undoes, true);
  let hasChanged = !changesNothing(plan);
  if (hasChanged) {
    // The diff shows only the files.
    const summary = summarizeGit(plan.git);
    const label = summary ? asTitle(`${excerpt(plan.title, 60)} (${summary})`) : plan.title;
    const { status, output } = await apply(run, workspace, name, plan, label, questionForGit(run, plan));
    if (isUnanswered({ status, output })) return { status: "blocked" };
    if (status === "denied")
      return { status: "blocked", error: { kind: "denied", message: `The ${name} was denied.` } };
    if (status !== "completed") return { status: "failed", error: { kind: "precondition", message: output } };
  }

  let remaining = plan;
  if (unsureOf(plan).length > 0 && !skip_changed) {
    const rest = await planPart(run, workspace, patches, true);
    const title = asTitle(`Also undo changes that may be yours: ${someOf(unsureOf(plan))}`);
    const isAllowed =
      changesNothing(rest) ||
      (await apply(run, workspace, name, { ...rest, title }, title, unsureCause([plan]))).status === "completed";
    if (isAllowed) remaining = rest;
    hasChanged ||= isAllowed && !changesNothing(rest);
  }

  const kept = rejected((await run.log.journal()).slice(from));
  markPartial(store, workspace.origin?.runId ?? "", kept.map(realLocation));
  const choices = kept.map((path) => ({
    what: displayPath(workspace.root, path),
    why: "you chose to keep it, or part of it",
  }));
  const written = gitWrittenBy(workspace);
  const planned = remaining === plan ? plan.git : [...plan.git, ...remaining.git];
  const names = new Set(written.map((change) => change.name));
  const withheld = gitNames(planned.filter((change) => !names.has(change.name)));
  const left = [
    ...notUndone(remaining),
    ...choices,
    ...withheld.map((what) => ({ what, why: "it goes back only with all of the files" })),
  ];
  const summary = summarizeGit(written);
  const inGit = summary ? [`In git: ${summary}.`, ...new Set([...plan.notes, ...remaining.notes])] : [];
  // A conflict can be resolved and a no reconsidered, so where nothing was done the next /undo tries again.
  const canRetry = hasDoubts(remaining) && !skip_changed;
  if (hasChanged || !canRetry) settle(workspace, plan, left);
  return { left, hasChanged, inGit, canRetry };
}

/** The policy judges an edit by its files, so it would let one that changes only git pass in every mode. */
function questionForGit({ workspace, sessionId, settings }: Run, plan: UndoPlan): string | undefined {
  if (plan.changes.length > 0) return undefined;
  const mode = modeInForce(getSession(workspace.services.store, sessionId).mode, settings.approvals);
  if (mode === "plan") throw new PalyraError("denied", "Plan mode changes nothing, in git as in files.");
  return mode === "ask" ? `It would ${summarizeGit(plan.git)}.` : undefined;
}

function gitWrittenBy({ root, origin, services: { store } }: Workspace): GitChange[] {
  const patches = patchesOfRuns(store, [origin?.runId ?? ""]).filter((patch) => patch.root === realLocation(root));
  return patches.reverse().flatMap((patch) => gitChangesOf(store, patch));
}

function apply(
  run: Run,
  workspace: Workspace,
  name: string,
  plan: UndoPlan,
  title: string,
  doubt?: string,
): ReturnType<typeof callAsUser> {
  const offered = offer(plan, { ...run, workspace });
  const shown = { ...offered, title, action: { ...offered.action, doubt } };
  return callAsUser(run, tool({ name, description: plan.title, input: z.object({}), plan: () => shown }), {});
}

/** The files of which a decision kept back all or part. */
function rejected(events: StoredEvent[]): string[] {
  return events.flatMap((event, at) => {
    const keep = event.type === "approval.resolved" ? event.keep : null;
    const action = keep && events.slice(0, at).findLast((earlier) => earlier.type === "tool.proposed")?.action;
    if (!keep || action?.type !== "edit") return [];
    return action.files
      .filter(
        ({ id, hunks }) => !keep.includes(id) && !(hunks.length > 0 && hunks.every((hunk) => keep.includes(hunk.id))),
      )
      .map(({ path }) => path);
  });
}

async function report(
  run: Run,
  name: Request["name"],
  selected: PatchRecord[],
  { left, hasChanged, inGit, canRetry }: Progress,
): Promise<RunOutcome> {
  const reversal = name === "undo" ? " Send /redo to bring it back." : "";
  const git = inGit.map((sentence) => ` ${sentence}`).join("");
  const list = describeGaps(left).join("; ");
  if (hasChanged && left.length === 0)
    return tell(run, "info", `${name === "undo" ? "Undone" : "Redone"}.${git}${reversal}`);
  const again = canRetry ? ` To try those again, send /${name} ${selected[0]?.run_id?.slice(0, 8)}.` : "";
  if (hasChanged) return tell(run, "warning", `Partly ${pastTense(name)}.${git} Left alone: ${list}.${again}`);

  const earlier = name === "undo" ? lastOfSession(run, lastUndoable, selected.at(-1)?.seq)?.run_id : undefined;
  const wayOn = earlier ? ` To undo the run before that one, send /undo ${earlier.slice(0, 8)}.` : "";
  if (left.length > 0)
    return refuse(run, "precondition", `Nothing was ${pastTense(name)}. Left alone: ${list}.${wayOn}`);
  return tell(
    run,
    "info",
    `Nothing was ${pastTense(name)}, as the files are already as they were before that run.${wayOn}`,
  );
}

function pastTense(name: Request["name"]): string {
  return name === "undo" ? "undone" : "redone";
}

async function tell({ log }: Run, level: "info" | "warning", text: string): Promise<RunOutcome> {
  await log.append({ type: "notice", level, text });
  return { status: "done" };
}

/** A person reads a notice, and a script needs an exit code. */
function refuse(run: Run, kind: ErrorKind, text: string): Promise<RunOutcome> {
  if (run.isScripted) throw new PalyraError(kind, text);
  return tell(run, kind === "not_found" ? "info" : "warning", text);
}

function select(run: Run, name: Request["name"]): PatchRecord[] {
  const last = lastOfSession(run, name === "undo" ? lastUndoable : lastRedoable);
  return last?.run_id ? ofRun(run, last.run_id) : [];
}

function lastOfSession(
  { workspace, sessionId }: Run,
  lastIn: (store: Store, root: string, sessionId: string, beforeSeq?: number) => PatchRecord | undefined,
  beforeSeq?: number,
): PatchRecord | undefined {
  return eachRoot(workspace)
    .flatMap(({ root }) => lastIn(workspace.services.store, realLocation(root), sessionId, beforeSeq) ?? [])
    .sort((a, b) => b.seq - a.seq)[0];
}

function ofRun({ workspace, sessionId }: Run, runId: string): PatchRecord[] {
  const { store } = workspace.services;
  const patches = patchesOfRuns(store, [resolveId(store, "runs", "run", runId)]);
  return patches.filter((patch) => isInEffect(patch) && patch.session_id === sessionId);
}
