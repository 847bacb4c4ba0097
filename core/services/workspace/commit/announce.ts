import { projectOf } from "../../../base/project.ts";
import type { Store } from "../../../platform/store/store.ts";
import { emitSystemEvent } from "../../../platform/system-events.ts";
import { changesOf, type PatchRecord } from "../history/records.ts";
import { toTouchedFiles } from "../plan/previews.ts";

/** Tells routines of an edit. Call it in the transaction that records the patch as applied. */
export function announceApplied(store: Store, patch: PatchRecord): void {
  const { id, root, kind, title } = patch;
  if (kind !== "edit") return;
  emitSystemEvent(store, "palyra.patch_applied", () => {
    const paths = toTouchedFiles(root, changesOf(store, patch)).map(({ path }) => path);
    return { project: projectOf(root), reason: title, facets: { paths }, payload: { patch_id: id, title, paths } };
  });
}
