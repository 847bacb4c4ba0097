import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../base/clock.ts";
import type { Case } from "../features/cases/case-file.ts";
import { playCase, type Replay } from "../features/cases/replay.ts";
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
