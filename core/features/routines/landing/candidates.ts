import { posix, relative, sep } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { contains, realLocation } from "../../../base/paths.ts";
import { findProject, type ProjectFolder } from "../../../base/project-folders.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Verification } from "../../../schema/verification.ts";
import type { Change } from "../../../services/workspace/version.ts";
import { findExecution, verificationOf } from "../executions/records.ts";
import type { ExecutionRow } from "../executions/rows.ts";
import { assertUnsettled } from "../patch/apply.ts";
import { loadFiles } from "../patch/capture.ts";
import type { Routine } from "../routine.ts";
import { getRoutine } from "../routines.ts";
import { findTask, verifiedTasks } from "../tasks/tasks.ts";

/** A patch that is to land. */
export interface Candidate {
  /** The task's, or for a routine's patch the execution's. */
  id: string;
  row: ExecutionRow;
  routine: Routine;
  verification: Verification;
  /** The real path of the top of the checkout in which it was started. */
  checkout: string;
  /** Where it worked, from that top, with `/`. Empty for the top itself. */
  folder: string;
  /** With paths from the top of the checkout. */
  changes: Change[];
}

/** Patches land in the checkout that the user is in. From outside their project, they land where they were made. */
export function targetOf(context: OperationContext, cwd: string, ids: string[]): ProjectFolder {
  const [first, ...others] = findNamed(context, ids).map(({ workspace }) => findProject(workspace).root);
  if (others.some(({ main }) => main !== first?.main)) {
    throw new PalyraError("invalid", "Those tasks belong to different projects. Land each project's on their own.");
  }
  const { root } = findProject(cwd);
  return !first || first.main === root.main ? root : first;
}

/** In the order given. Without `ids`, the project's verified tasks, the oldest first. */
export function findCandidates(context: OperationContext, root: string, ids: string[]): Candidate[] {
  const { store } = context;
  return (ids.length > 0 ? findNamed(context, ids) : verifiedTasks(context, root)).map((row) => {
    const { checkout, folder } = placeOf(row);
    return {
      id: row.task_id ?? row.id,
      row,
      routine: getRoutine(store, row.routine_id),
      verification: verificationOf(row),
      checkout,
      folder,
      changes: loadFiles(store, row.id).map((change) => ({ ...change, path: posix.join(folder, change.path) })),
    };
  });
}

/** The checks of the patches that have reached the checkout `root` since the first of `candidates` was started. */
export function checksLandedSince(
  { store }: OperationContext,
  root: string,
  candidates: Candidate[],
): { folder: string; command: string }[] {
  const sql = `SELECT executions.*, patches.root FROM executions JOIN patches ON patches.id = patch_id
    WHERE patch_status = 'applied' AND patches.created_at >=
      (SELECT min(due_at) FROM executions WHERE coalesce(task_id, id) IN (SELECT value FROM json_each(?)))
    ORDER BY patches.seq`;
  return store
    .all<ExecutionRow & { root: string }>(sql, JSON.stringify(candidates.map(({ id }) => id)))
    .filter((row) => contains(root, row.root))
    .flatMap((row) => getRoutine(store, row.routine_id).verify.map((command) => ({ ...placeOf(row), command })));
}

function placeOf({ workspace }: ExecutionRow): Pick<Candidate, "checkout" | "folder"> {
  const project = findProject(workspace);
  const checkout = realLocation(project.root.here);
  return { checkout, folder: relative(checkout, realLocation(project.folder.here)).replaceAll(sep, "/") };
}

function findNamed(context: OperationContext, ids: string[]): ExecutionRow[] {
  const rows = new Map<string, ExecutionRow>();
  for (const typed of ids) {
    const row = findPatch(context, typed);
    const id = row.task_id ?? row.id;
    if ((rows.get(id) ?? row).id !== row.id) {
      throw new PalyraError("invalid", `Two attempts at task ${id.slice(0, 8)} are named. Choose one.`);
    }
    rows.set(id, row);
  }
  return [...rows.values()];
}

function findPatch(context: OperationContext, typed: string): ExecutionRow {
  try {
    const row = unlessNotFound(() => findTask(context, typed)) ?? unlessNotFound(() => findExecution(context, typed));
    if (!row) throw new PalyraError("not_found", "There is no such task or execution.");
    assertUnsettled(row);
    return row;
  } catch (error) {
    throw error instanceof PalyraError ? new PalyraError(error.kind, `Cannot land ${typed}. ${error.message}`) : error;
  }
}

function unlessNotFound(find: () => ExecutionRow): ExecutionRow | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof PalyraError && error.kind === "not_found") return undefined;
    throw error;
  }
}
