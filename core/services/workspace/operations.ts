import * as z from "zod";
import { Failure, PalyraError, toFailure } from "../../base/errors.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { realLocation } from "../../base/paths.ts";
import { sha256 } from "../../base/sha256.ts";
import { operation } from "../../platform/operation.ts";
import { resolveId } from "../../platform/store/store.ts";
import { PatchResult, TouchedFile, undoOptions, UndoResult } from "../../schema/workspace/result.ts";
import { assertReach } from "../sessions/access.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { findRun } from "../sessions/runs/records.ts";
import { recordSave } from "./checkpoints/concurrent-writes.ts";
import { commit, RolledBack } from "./commit/commit.ts";
import { withWorkspaceLock } from "./commit/lock.ts";
import {
  areUndone,
  filesChangedBy,
  isInEffect,
  lastUndoableFrom,
  listPatches,
  patchesOfRuns,
  PatchSummary,
  statusOf,
} from "./history/queries.ts";
import { getPatch, type PatchRecord } from "./history/records.ts";
import { undo } from "./history/undo.ts";
import { planEdits, readPatch } from "./plan/plan.ts";
import { toPreviews, toTouchedFiles } from "./plan/previews.ts";
import { openWorkspace, takeRollbackNotices } from "./recovery.ts";

/** Every other operation here recovers too, and leaves the telling to this one, or to the next run. */
export const recover = operation({
  name: "patches.recover",
  input: z.object({ cwd: z.string() }),
  output: z.object({ notes: z.array(z.string()) }),
  async run(context, { cwd }) {
    const { workspace, warnings } = await openWorkspace(context, cwd);
    return { notes: [...takeRollbackNotices(workspace), ...warnings.map(({ gist, detail }) => `${gist}: ${detail}.`)] };
  },
});

export const apply = operation({
  name: "patches.apply",
  input: z.object({
    cwd: z.string(),
    patch: z.string(),
    /** `base64` carries a patch that is not UTF-8. */
    encoding: z.enum(["utf8", "base64"]).default("utf8"),
    dry_run: z.boolean().default(false),
  }),
  /** A refused patch is an error. One that failed in the writing, and was rolled back, is a result with `error`. */
  output: PatchResult.extend({ error: Failure.optional() }),
  async run(context, { cwd, patch, encoding, dry_run }) {
    const { workspace } = await openWorkspace(context, cwd);
    const limits = context.settings().patches;
    const text = Buffer.from(patch, encoding);
    const edits = readPatch(text, limits);
    return withWorkspaceLock(workspace, undefined, async () => {
      const plan = await planEdits(workspace, edits, limits);
      const result = {
        id: null,
        patch_sha256: sha256(text),
        dry_run,
        rollback_performed: false,
        files_touched: toTouchedFiles(plan.root, plan.changes),
        notes: plan.notes,
      };
      if (dry_run) return { ...result, diff: toPreviews(workspace, plan) };
      if (plan.changes.length === 0) return result;
      try {
        return { ...result, id: (await commit(workspace, plan)).id };
      } catch (error) {
        if (!(error instanceof RolledBack)) throw error;
        return { ...result, rollback_performed: true, files_touched: [], error: toFailure(error) };
      }
    });
  },
});

/** An editor calls this each time that the user saves, creates or deletes a file. */
export const noteSave = operation({
  name: "patches.note_save",
  input: z.object({ path: z.string(), replaced_sha256: z.string().optional() }),
  output: z.object({}),
  run(context, { path, replaced_sha256 }) {
    recordSave(context.store, path, replaced_sha256 ?? null);
    return {};
  },
});

export const list = operation({
  name: "patches.list",
  access: "viewer",
  reach: { cwd: "folder" },
  input: z.object({ cwd: z.string(), ...pageInput }),
  output: pageOf(PatchSummary),
  async run(context, { cwd, limit, after }) {
    await openWorkspace(context, cwd);
    return listPatches(context.store, realLocation(cwd), limit, after);
  },
});

export const undoPatch = operation({
  name: "patches.undo",
  /** Without `id`, the workspace's last patch that is neither undone nor an undo. */
  input: z.object({ cwd: z.string(), id: z.string().optional(), ...undoOptions }),
  output: UndoResult,
  async run(context, { cwd, id, ...options }) {
    const { store } = context;
    const named = id === undefined ? undefined : resolveId(store, "patches", "patch", id);
    const find = (): PatchRecord | undefined =>
      named ? getPatch(store, named) : lastUndoableFrom(store, realLocation(cwd));
    const here = named ? undefined : (await openWorkspace(context, cwd)).workspace;
    const root = find()?.root ?? realLocation(cwd);
    const workspace = here && root === realLocation(cwd) ? here : (await openWorkspace(context, root)).workspace;
    const select = (): PatchRecord[] => {
      const patch = find();
      if (patch && patch.root !== root) throw new PalyraError("precondition", "Another patch was written meanwhile.");
      if (!patch) throw new PalyraError("not_found", `There is nothing to undo in ${cwd}.`);
      if (patch.status === "rolled_back") throw new PalyraError("precondition", "That patch was rolled back.");
      if (statusOf(patch) === "undone") throw new PalyraError("precondition", "That is undone already.");
      return [patch];
    };
    return undo(workspace, select, options);
  },
});

export const runFiles = operation({
  name: "patches.run_files",
  access: "viewer",
  reach: { run_id: "run" },
  input: z.object({ run_id: z.string() }),
  /** The net effect of the run's edits and commands. `undone` says that all of them have been undone. */
  output: z.object({ cwd: z.string(), files_touched: z.array(TouchedFile), undone: z.boolean() }),
  async run(context, { run_id }) {
    const { store } = context;
    const { id, cwd } = findRun(store, run_id);
    await openWorkspace(context, cwd);
    const patches = patchesOfRuns(store, [id]);
    await assertReach(context, { roots: "folder" }, { roots: patches.map(({ root }) => root) });
    return { cwd, files_touched: filesChangedBy(store, patches), undone: areUndone(patches) };
  },
});

export const undoRun = operation({
  name: "patches.undo_run",
  access: "operator",
  reach: { run_id: "run" },
  input: z.object({ run_id: z.string(), ...undoOptions }),
  output: UndoResult,
  async run(context, { run_id, ...options }) {
    const { store } = context;
    const { id, cwd } = findRun(store, run_id);
    recoverRuns(context);
    const { workspace } = await openWorkspace(context, cwd);
    const select = (): PatchRecord[] => {
      if (findRun(store, id).finished_at === null) {
        throw new PalyraError("precondition", "That run is still going. Wait for it to end, or cancel it.");
      }
      const patches = patchesOfRuns(store, [id]).filter(isInEffect);
      if (patches.length === 0) throw new PalyraError("not_found", "That run has no changes left to undo.");
      return patches;
    };
    return undo(workspace, select, options);
  },
});
