import { PalyraError } from "../../../base/errors.ts";
import { runProgram } from "../../../base/processes/child.ts";
import { endOf } from "../../../base/text.ts";
import { cloneEnvironment, type GitContext } from "../../../services/workspace/clones/git.ts";

export async function tar(context: GitContext, cwd: string, args: string[]): Promise<void> {
  // Without it, macOS adds a `._` file for each one.
  const env = { ...(await cloneEnvironment(context)), COPYFILE_DISABLE: "1" };
  const { code, output } = await runProgram("tar", args, { cwd, env, signal: context.signal });
  if (code !== 0) throw new PalyraError("precondition", `tar failed: ${endOf(output.trim(), 2000)}`);
}
