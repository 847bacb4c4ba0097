import { rmSync } from "node:fs";
import { outputFolderOf } from "../../platform/config/paths.ts";
import type { Services } from "../../platform/services.ts";
import { assertIdle, recoverRuns } from "./runs/ownership.ts";
import { forgetSaid } from "./search.ts";

/** Its audit records stay, and so do its patches, which can still be undone. */
export function deleteSession(services: Services, id: string): void {
  const { store, paths } = services;
  recoverRuns(services);
  store.transaction(() => {
    assertIdle(store, id);
    forgetSaid(store, id);
    store.run("DELETE FROM sessions WHERE id = ?", id);
  });
  rmSync(outputFolderOf(paths, id), { recursive: true, force: true });
}
