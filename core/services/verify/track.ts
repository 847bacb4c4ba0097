import { join, sep } from "node:path";
import { nameIn, realLocation } from "../../base/paths.ts";
import { boundaryOf } from "../workspace/boundary.ts";
import { listUnignored } from "../workspace/checkpoints/listing.ts";
import { scan } from "../workspace/checkpoints/scan.ts";
import { differences, entryAt, isOmitted, loadSnapshot, type Snapshot } from "../workspace/checkpoints/snapshot.ts";
import { type Base, captureBase, keepSetup } from "../workspace/clones/base.ts";
import { makeClone, writeChanges } from "../workspace/clones/clone.ts";
import { loadVersion } from "../workspace/history/contents.ts";
import { patchesOfSession } from "../workspace/history/queries.ts";
import { changesOf } from "../workspace/history/records.ts";
import { type Change, kindOf, sameState, type State, type Version } from "../workspace/version.ts";
import type { WorkContext } from "../workspace/workspace.ts";
import type { CheckContext } from "./context.ts";

// The base and the patch of work that is done in the user's own folder.

export interface Tracked {
  base: Base;
  /** How the folder now differs from the base. Ignored files and dependencies are left out. */
  findPatch: () => Promise<Change[]>;
}

/** The base is the folder as it is now. It gets its own copy of the dependencies, since the model can change the user's. */
export async function trackFromNow(work: WorkContext, context: CheckContext): Promise<Tracked> {
  const base = await capture(work, context);
  const baseline = await look(work, base);
  if (base.dependencies.length === 0) return track(work, base, baseline, new Map());
  const clone = await makeClone(context, base, join(context.folder, "before"));
  return track(work, await keepSetup(context, base, clone), baseline, new Map());
}

/** The base is the folder as it is now, with each file that the session has changed as the session found it. */
export async function trackSession(work: WorkContext, context: CheckContext, sessionId: string): Promise<Tracked> {
  const { root, services } = work.workspace;
  const current = await capture(work, context);
  const snapshot = await look(work, current);
  const originals = new Map<string, State | null>();
  // The earliest comes last, and so it counts.
  for (const patch of patchesOfSession(services.store, realLocation(root), sessionId)) {
    for (const { path, before } of changesOf(services.store, patch)) originals.set(path, before);
  }
  const changes = patchOf(work, snapshot, originals);
  if (changes.length === 0) return track(work, current, snapshot, new Map());

  // The dependencies stay where they are, which spares copying them.
  const { dependencies } = current;
  const files = { ...current, dependencies: [] };
  const clone = await makeClone(context, files, join(context.folder, "before"));
  await writeChanges(
    clone,
    changes.map(({ path, before, after }) => ({ path, before: after, after: before })),
  );
  return track(work, { ...(await keepSetup(context, files, clone)), dependencies }, snapshot, originals);
}

function capture({ workspace }: WorkContext, context: CheckContext): Promise<Base> {
  return captureBase(context, workspace.root, join(context.folder, "base"));
}

/** `originals` are the files, by their real paths, in which the base differs from `baseline`. */
function track(work: WorkContext, base: Base, baseline: Snapshot, originals: Map<string, State | null>): Tracked {
  return {
    base,
    async findPatch() {
      const now = await look(work, base, baseline);
      const changed = differences(realLocation(work.workspace.root), baseline, now);
      return patchOf(work, now, new Map([...changed.map(({ path, before }) => [path, before] as const), ...originals]));
    },
  };
}

function patchOf({ workspace }: WorkContext, now: Snapshot, originals: Map<string, State | null>): Change[] {
  const root = realLocation(workspace.root);
  const asFile = (state: State | null): State | null =>
    kindOf(state) === "file" || kindOf(state) === "link" ? state : null;
  const load = (state: State | null): Version | null => state && loadVersion(workspace.services.store, state);
  return [...originals].flatMap(([real, original]) => {
    const path = nameIn(root, real).replaceAll(sep, "/");
    const entry = entryAt(now, path) ?? null;
    if (isOmitted(now, path) || (entry && "omitted" in entry)) return [];
    const [before, after] = [asFile(original), asFile(entry)];
    return sameState(before, after) ? [] : { path, before: load(before), after: load(after) };
  });
}

/** With a `baseline`, it keeps and omits what that did, so that a change to `.gitignore` hides nothing. */
function look(work: WorkContext, { checkout, dependencies }: Base, baseline?: Snapshot): Promise<Snapshot> {
  const root = realLocation(work.workspace.root);
  return scan(work, {
    boundary: boundaryOf(work.workspace),
    list: () => listUnignored(work, root),
    // The last checkpoint spares reading the files that have not changed since.
    previous: baseline ?? loadSnapshot(work.workspace.services.store, root),
    follows: baseline !== undefined,
    installed: dependencies.map(({ path }) => nameIn(root, join(checkout, path)).replaceAll(sep, "/")),
  });
}
