import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { makeSpareClone } from "../clone/clone.ts";
import { describeFailure, runOwnCommand } from "../clone/command.ts";
import type { Preparation, Stage } from "./step.ts";

/** In a fresh clone, since the run may have edited the very script that the command calls. */
export async function prepareRollbackCommand(stage: Stage, command: string): Promise<Preparation> {
  const { services, routine, event } = stage;
  const { cwd } = await makeSpareClone(stage, "rollback");
  // As a file, so that nothing from outside ever becomes part of a command line.
  const eventFile = join(cwd, `.event-${randomUUID()}.json`);
  await writeFile(eventFile, JSON.stringify(event.payload ?? null));
  return {
    summary: `Roll back with: ${command}`,
    detail: `It runs outside the sandbox: ${command}`,
    async perform() {
      const signal = AbortSignal.any([stage.signal, timeoutSignal(routine.timeout_ms)]);
      const result = await runOwnCommand({ services, signal }, command, cwd, { PALYRA_EVENT_FILE: eventFile });
      if (result.status !== "completed")
        throw new PalyraError("precondition", `The command ${describeFailure(result)}`);
      return { detail: result.output || "The command succeeded." };
    },
  };
}
