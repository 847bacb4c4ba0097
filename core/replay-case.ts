import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Case } from "./cases/case-file.ts";
import { playCase, type Replay } from "./cases/replay.ts";
import { systemClock } from "./clock.ts";
import { Engine } from "./engine.ts";

/** Replays a case in a store of its own, which is then removed. */
export async function replayCase(saved: Case): Promise<Replay> {
  const scratch = mkdtempSync(join(tmpdir(), "palyra-case-"));
  const env = { PALYRA_STATE_ROOT: join(scratch, "state"), PALYRA_CONFIG: join(scratch, "none") };
  const engine = new Engine(env, systemClock);
  try {
    return await playCase(saved, engine.services());
  } finally {
    await engine.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}
