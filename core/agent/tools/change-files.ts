import { PalyraError } from "../../base/errors.ts";
import type { Masker } from "../../base/masking/masker.ts";
import { displayPath, isInside, realLocation, resolvePath } from "../../base/paths.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { subtract } from "../../base/subtract.ts";
import { someOf, startOf } from "../../base/text.ts";
import type { EditedText } from "../../schema/events.ts";
import { describeFiles, titleOf } from "../../schema/workspace/wording.ts";
import { viewForChange } from "../../services/workspace/buffers/view.ts";
import { editorOutcome } from "../../services/workspace/buffers/write.ts";
import { commit, type Committed, RolledBack } from "../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../services/workspace/commit/lock.ts";
import { Disk } from "../../services/workspace/disk.ts";
import type { FileEdit } from "../../services/workspace/patch/edit.ts";
import { AlreadyApplied } from "../../services/workspace/patch/errors.ts";
import { changesNothing, type Plan, planEdits } from "../../services/workspace/plan/plan.ts";
import { keepOnly, toPreviews, toTouchedFiles } from "../../services/workspace/plan/previews.ts";
import { type Change, isReadOnly, kindOf, sameState } from "../../services/workspace/version.ts";
import { maskerOf, placeEdits, type WorkContext, type Workspace } from "../../services/workspace/workspace.ts";
import { assertWritesNoMask, carriesMask, lostSecret, MASK_ADVICE, restoreSecrets } from "./masked-edits.ts";
import { SeenFiles, textDigest } from "./seen-files.ts";
import type { EditPlan, ToolContext, ToolPlan, ToolResult } from "./tool.ts";

const ALREADY_THERE = "This change is already there.";
/** A file that never stops changing, such as a log, must not keep a call going for good. */
const MAX_MERGES = 5;

/** The plan of every tool that edits files. */
export async function changeFiles(given: FileEdit[], context: ToolContext): Promise<ToolPlan> {
  const { settings, signal } = context;
  const { workspace, edits } = await placeInSession(context, given);
  const isSecret = (name: string): boolean =>
    [name, realLocation(resolvePath(workspace.root, name))].some(isLikelySecret);
  // A copy's preview does not name its source, so the policy could not tell.
  const copy = edits.find(({ operation, from }) => operation === "copy" && from && isSecret(from));
  if (copy) throw new PalyraError("denied", `${copy.from} is likely a secret. Copy it in the shell, which asks.`);

  const masker = await maskerOf(context);
  const hasMask = !context.calledByUser && edits.some(carriesMask);
  const restored = hasMask ? await restoreSecrets(edits, workspace, masker) : { edits, secrets: [] };
  const planning = withWorkspaceLock(workspace, signal, async () => {
    const planned = await planEdits(workspace, restored.edits, settings.patches);
    if (planned.changes.length === 0) throw new AlreadyApplied(planned.notes.join("\n") || ALREADY_THERE);
    if (hasMask) assertWritesNoMask(planned);
    if (!context.calledByUser) await assertSeen(planned, edits, masker, context);
    return planned;
  });
  // Nobody has been asked yet, and a mismatch quotes the file. Even "already there" would confirm a guess.
  const plan = await planning.catch((error: unknown) => {
    const secret = edits.flatMap(({ path, from }) => (from ? [from, path] : [path])).find(isSecret);
    if (!(error instanceof PalyraError)) throw error;
    const advice = hasMask ? `\n${MASK_ADVICE}` : "";
    if (!secret) {
      if (error instanceof AlreadyApplied) throw error;
      // A mismatch may quote a restored password without the URL that it is told by.
      throw new PalyraError(error.kind, masker.including(restored.secrets).maskShortened(error.message, "…") + advice);
    }
    const wayOut = "Read it first, and change it in a call of its own.";
    throw new PalyraError(
      "invalid",
      `Nothing was changed. The cause is withheld, as ${secret} is likely a secret. ${wayOut}${advice}`,
    );
  });
  // Replacing a file needs no right to write to it, so nothing else would stop this.
  const guarded = plan.changes.find(({ before, after }) => isReadOnly(before) && after);
  if (guarded) {
    const name = displayPath(plan.root, guarded.path);
    throw new PalyraError("denied", `${name} is read-only. If it is meant to be edited, make it writable first.`);
  }

  // By its short name, a file of an additional directory would pass for one of the main root.
  const main = realLocation(context.workspace.root);
  const hasCopy = edits.some(({ operation }) => operation === "copy");
  return offer({ ...withTitle(plan, main), hasCopy }, { ...context, workspace }, main);
}

/** The sandbox's temporary folder counts as one more root. What is written there is no change of the run's to undo. */
async function placeInSession(
  { workspace: whole, sandbox }: ToolContext,
  given: FileEdit[],
): Promise<{ workspace: Workspace; edits: FileEdit[] }> {
  const { temporaryFolder } = sandbox;
  const isTemporary = ({ path }: FileEdit): boolean => isInside(temporaryFolder, resolvePath(whole.root, path));
  if (!given.some(isTemporary)) return placeEdits(whole, given);
  await sandbox.open(whole.services, whole.root);
  const placed = placeEdits({ ...whole, others: [temporaryFolder, ...(whole.others ?? [])] }, given);
  if (placed.workspace.root !== temporaryFolder) return placed;
  return { ...placed, workspace: { root: temporaryFolder, services: whole.services } };
}

/** Refuses to replace a file's whole text, unless the model has seen all of it. */
async function assertSeen(
  plan: Plan,
  edits: FileEdit[],
  masker: Masker,
  { workspace, log }: ToolContext,
): Promise<void> {
  const isRewrite = edits.some(({ content }) => content?.type === "rewrite");
  // A patch replaces a file by deleting it, without quoting its text, and putting another in its place.
  const deletions = edits.filter(({ operation, content }) => operation === "delete" && !content);
  const deleted = new Set(deletions.map(({ path }) => realLocation(resolvePath(plan.root, path))));
  let seen: SeenFiles | undefined;
  for (const { path, before, after } of plan.changes) {
    if (!before || kindOf(before) !== "file" || !after || !(isRewrite || deleted.has(path))) continue;
    seen ??= new SeenFiles(workspace.root, await log.history());
    const text = before.content.toString();
    // A file that the user attached was seen as it is, and any other with its secrets masked.
    const objection =
      seen.objection(path, before.content) &&
      (seen.objection(path, Buffer.from(masker.mask(text))) ?? lostSecret(text, after.content.toString(), masker));
    const name = displayPath(realLocation(workspace.root), path);
    if (objection) throw new PalyraError("precondition", `${name} was not replaced: ${objection}`);
  }
}

function withTitle(plan: Plan, namedFrom: string): Plan {
  return { ...plan, title: titleOf(toTouchedFiles(plan.root, plan.changes, namedFrom)) };
}

/** Shows `plan` for a decision, and then writes what the decision keeps. */
export function offer(
  plan: Plan,
  context: WorkContext & Pick<ToolContext, "runPolicy">,
  namedFrom = plan.root,
  mergesLeft = MAX_MERGES,
): EditPlan {
  const { workspace, signal } = context;
  const files = toPreviews(workspace, plan);

  async function write(kept: Plan, callId: string): Promise<ToolResult> {
    // An execution has no editor that could change what is written, so its result is known beforehand.
    const foreseen = context.runPolicy && (await resultOf(context, kept, kept, namedFrom));
    let done: Committed;
    try {
      done = await commit(workspace, { ...kept, call: foreseen && { id: callId, result: JSON.stringify(foreseen) } });
    } catch (error) {
      const wroteNothing =
        error instanceof PalyraError && error.kind === "precondition" && !(error instanceof RolledBack);
      const merge = wroteNothing && mergesLeft > 0 && (await mergeWithCurrent(workspace, kept));
      if (!merge) throw error;
      const merged = { ...kept, changes: merge.changes };
      if (changesNothing(merged)) return { output: [ALREADY_THERE, ...kept.notes].join("\n") };
      const names = someOf(merge.stale.map((path) => displayPath(namedFrom, path)));
      return {
        output: `${names} changed while this edit was waiting, so a merged edit is proposed in its place.`,
        failed: true,
        merged: offer(kept.kind === "edit" ? withTitle(merged, namedFrom) : merged, context, namedFrom, mergesLeft - 1),
      };
    }
    return resultOf(context, kept, done, namedFrom);
  }

  return {
    title: plan.title,
    action: { type: "edit", files },
    async execute({ authorization, callId }) {
      const kept = authorization.keep ? keepOnly(plan, files, authorization.keep) : plan;
      if (changesNothing(kept)) return { output: kept.notes.join("\n"), failed: true };
      const paths = files.filter((file) => file.operation !== "delete").map((file) => file.path);
      return withNewProblems(workspace, paths, () => withWorkspaceLock(workspace, signal, () => write(kept, callId)));
    },
  };
}

/** A plan's changes, merged with what its `stale` files hold now. Undefined if none is stale, or one conflicts. */
async function mergeWithCurrent(
  workspace: Workspace,
  plan: Plan,
): Promise<{ changes: Change[]; stale: string[] } | undefined> {
  const { mergeFile } = await import("../../services/workspace/merge.ts");
  const disk = new Disk(plan.root);
  const changes: Change[] = [];
  const stale: string[] = [];
  for (const change of plan.changes) {
    const { path, before, after } = change;
    const { version: current } = await viewForChange(workspace, disk, path, before);
    if (sameState(current, before)) {
      changes.push(change);
      continue;
    }
    const result = mergeFile(before, after, current);
    // A file that has become a link, or read-only, is not the one that was approved.
    const isReplaced =
      before && current && (kindOf(current) !== kindOf(before) || (isReadOnly(current) && !isReadOnly(before)));
    if ("conflict" in result || isReplaced) return undefined;
    stale.push(path);
    if (!sameState(current, result.merged)) changes.push({ ...change, before: current, after: result.merged });
  }
  return stale.length > 0 ? { changes, stale } : undefined;
}

/** What the model and the user are told of a plan that has been written. */
async function resultOf(
  context: WorkContext,
  plan: Plan,
  done: Omit<Committed, "id">,
  namedFrom: string,
): Promise<ToolResult> {
  const { workspace } = context;
  const masker = await maskerOf(context);
  const digestAsShown = ({ content }: { content: Buffer }): string => textDigest(masker.mask(content.toString()));
  const disk = new Disk(plan.root);
  const planned = new Map(plan.changes.map((change) => [change.path, change]));
  const notices: string[] = [];
  const edited: EditedText[] = [];
  for (const change of done.changes) {
    const { path } = change;
    const { after, movedFrom = path } = planned.get(path) ?? {};
    if (!after || kindOf(after) !== "file") continue;
    const outcome = change.throughEditor ? await editorOutcome(workspace, disk, change, after) : undefined;
    notices.push(...(outcome?.notices ?? []));
    const [before, result] = [planned.get(movedFrom)?.before, outcome ? outcome.reported : after];
    if (plan.kind === "edit" && !plan.hasCopy && before !== undefined && result) {
      edited.push({ path, before: before && digestAsShown(before), after: digestAsShown(result) });
    }
  }
  const output = [describeFiles(toTouchedFiles(plan.root, done.changes, namedFrom)), ...done.notes].join("\n");
  return { output, edited, notices };
}

const MAX_PROBLEMS = 20;

/** Runs an edit, and adds to its result the problems that the editor newly finds in `paths`. */
async function withNewProblems(
  { editor, root }: Workspace,
  paths: string[],
  edit: () => Promise<ToolResult>,
): Promise<ToolResult> {
  if (!editor?.problems) return edit();
  // The edit's result matters more than these remarks on it, so an editor that fails here is only left out.
  const before = await editor.problems(paths, false).catch(() => undefined);
  const result = await edit();
  if (!before || result.failed) return result;
  const after = await editor.problems(paths, true).catch(() => []);
  // Lines move with an edit, so a problem is known by its file and its message.
  const added = subtract(after, before, ({ path, message }) => `${path}\n${message}`);
  if (added.length === 0) return result;

  const lines = added
    .slice(0, MAX_PROBLEMS)
    .map(
      ({ path, line, severity, message }) =>
        `${displayPath(root, path)}:${line}: ${severity}: ${startOf(message, 500)}`,
    );
  if (added.length > MAX_PROBLEMS) lines.push(`[and ${added.length - MAX_PROBLEMS} more]`);
  return { ...result, output: `${result.output}\nThe editor reports new problems:\n${lines.join("\n")}` };
}
