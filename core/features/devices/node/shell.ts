import * as z from "zod";
import { readOutput } from "../../../agent/tools/command-output.ts";
import { endOf } from "../../../base/cut.ts";
import { resolvePath } from "../../../base/paths.ts";
import { startChild } from "../../../base/processes/child.ts";
import { shellProgram } from "../../../base/processes/shell-program.ts";
import { assertFolder } from "../../../base/project.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { commandEnvironment } from "../../../platform/environment.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { Services } from "../../../platform/services.ts";
import { type Offer, offer } from "./offer.ts";

const KEPT_CHARACTERS = 100_000;

export function shellOffer(services: Services, home: string): Offer {
  const shell = shellProgram(services.env);
  return offer({
    name: "shell.run",
    description: `Runs a ${shell.name} command, in ${home} unless cwd says otherwise. Gives its exit code and the end of its output.`,
    input: z.strictObject({
      command: z.string().min(1),
      cwd: z.string().optional(),
      timeout_seconds: z.number().positive().max(600).default(120),
    }),
    async run({ command, cwd: typed = ".", timeout_seconds }, cancelled) {
      const cwd = resolvePath(home, typed);
      assertFolder(cwd);
      const env = await commandEnvironment(services.env, services.settings(), cancelled);
      // The gateway does not know this machine's secrets.
      const masker = await loadMasker(services, cancelled);
      const timeout = timeoutSignal(Math.ceil(timeout_seconds * 1000));
      // Not runProgram, which throws away what a command printed before its time was up.
      const child = startChild(...shell.invocation(command), {
        cwd,
        env,
        signal: AbortSignal.any([cancelled, timeout]),
      });
      let [output, length] = ["", 0];
      const keep = (text: string): void => {
        output = endOf(output + text, KEPT_CHARACTERS);
        length += text.length;
      };
      const { code, signal, stopped } = await readOutput(child, masker, keep);
      return {
        exit_code: code,
        signal,
        timed_out: stopped && timeout.aborted,
        truncated: length > output.length,
        output: output.toWellFormed(),
      };
    },
  });
}
