import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { constants } from "node:os";
import { resolve } from "node:path";
import { shellProgram } from "../children/shell-program.ts";
import { PalyraError, toFailure } from "../errors.ts";
import { type Confinement, toProfile } from "./profile.ts";

/** As in `env` and `timeout`: the wrapper failed, not the command. */
const NOT_STARTED = 125;

/** What a supervisor process imports. The build gives this module a file of its own. */
export const supervisorUrl: string = import.meta.url;

/**
 * The whole life of a supervisor process. It starts in a scratch folder, never in the workspace, because the library
 * puts placeholder files in the current folder.
 */
export async function supervise(confinement: Confinement): Promise<never> {
  try {
    const wrapped = await wrap(confinement);
    const child = spawn(...shellProgram(process.env).invocation(wrapped), { stdio: "inherit" });
    const [code, signal] = (await once(child, "exit")) as [number, null] | [null, NodeJS.Signals];
    process.exit(signal ? 128 + constants.signals[signal] : code);
  } catch (error) {
    process.stderr.write(`The sandbox did not start: ${toFailure(error).message}\n`);
    process.exit(NOT_STARTED);
  }
}

async function wrap(confinement: Confinement): Promise<string> {
  const library = await import("@anthropic-ai/sandbox-runtime").catch((cause: unknown) => {
    const message =
      "the optional package @anthropic-ai/sandbox-runtime did not load. A Palyra installed with npm has it.";
    throw new PalyraError("unsupported", message, { cause });
  });
  const { SandboxManager, SandboxRuntimeConfigSchema, getDefaultWritePaths } = library;
  const temporary = resolve("tmp");
  mkdirSync(temporary);

  const { data: profile, error } = SandboxRuntimeConfigSchema.safeParse(
    toProfile(confinement, temporary, getDefaultWritePaths()),
  );
  if (error) throw new PalyraError("invalid", `a setting under [sandbox] is not valid: ${error.issues[0]?.message}`);
  SandboxManager.updateConfig(profile);
  const [missing] = SandboxManager.checkDependencies().errors;
  if (missing) throw new PalyraError("unsupported", `${missing}. On Linux it needs the packages bubblewrap and socat.`);
  // This starts the proxy. Without it there is no way out at all.
  if (confinement.hosts.length > 0) await SandboxManager.initialize(profile);
  return SandboxManager.wrapWithSandbox(innerScript(confinement, temporary));
}

/** Gives the command back the folder and the variables that the supervisor must not have. */
function innerScript({ cwd, restored }: Confinement, temporary: string): string {
  const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const variables = Object.entries({ ...restored, TMPDIR: temporary });
  const assignments = variables.map(([name, value]) => quote(`${name}=${value}`)).join(" ");
  const unset = "-u PALYRA_COMMAND -u ELECTRON_RUN_AS_NODE";
  return `cd ${quote(cwd)} && exec env ${unset} ${assignments} "$BASH" -c "$PALYRA_COMMAND" bash`;
}
