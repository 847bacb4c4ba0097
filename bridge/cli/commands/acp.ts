import { type Command, Option } from "commander";
import * as z from "zod";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { Locally } from "../../acp/agent.ts";
import type { SessionOptions } from "../../binding.ts";
import type { RunOptions } from "../agent/run.ts";
import { connect, withGateway } from "../connect.ts";
import { example, withSessionOptions } from "../options.ts";
import { printResult } from "../output.ts";
import { withRunOptions } from "./agent.ts";

export function addAcpCommand(program: Command): void {
  const acp = withSessionOptions(program.command("acp"))
    .description("serve an editor over the Agent Client Protocol, on stdin and stdout")
    .option("--login", "set up a model in this terminal instead, as an editor's sign-in does")
    .addHelpText("after", example("palyra acp --session-key main"))
    .action(async (options: SessionOptions & { login?: boolean }, command: Command) => {
      if (options.login) return logIn(command);
      // Most schemas are used a few times in an editor's session, which does not repay compiling them.
      z.config({ jitless: true });
      const { serveAcp } = await import("../../acp/serve.ts");
      const locally: Locally = (work) => connect({ ...command.optsWithGlobals(), gateway: "off" }, "acp", work);
      await serveEditor(command, (gateway) => serveAcp(gateway, options, locally));
    });

  withRunOptions(acp.command("shim"))
    .description("serve an older ACP client or, with a prompt flag, a script that reads NDJSON")
    .addOption(
      new Option("--ndjson-stdin", "read prompts, answers and cancels, one JSON object a line").conflicts([
        "prompt",
        "promptStdin",
      ]),
    )
    // They would repeat the session flags of `acp`.
    .configureHelp({ showGlobalOptions: false })
    .addHelpText("after", example("palyra acp shim --ndjson-stdin --wait-for-approval 5m"))
    .action((_, command: Command) => runShim(command));
}

async function logIn(command: Command): Promise<void> {
  const { runSetup } = await import("../setup/setup.ts");
  await withGateway(command, async (gateway) => {
    printResult(command, await runSetup(gateway), () => "Palyra is ready. Go back to your editor.");
  });
}

async function runShim(command: Command): Promise<void> {
  const options = command.optsWithGlobals<RunOptions & { ndjsonStdin?: boolean; login?: boolean }>();
  if (options.login) {
    await logIn(command);
  } else if (options.ndjsonStdin) {
    const { runLines } = await import("../../shim/ndjson-stdin.ts");
    await withGateway(command, (gateway) => runLines(gateway, { ...options, ndjson: true }), "shim");
  } else if (options.prompt !== undefined || options.promptStdin) {
    const { runOnce } = await import("../agent/run.ts");
    await withGateway(command, (gateway) => runOnce(gateway, { ...options, ndjson: true }));
  } else if (options.ndjson || options.waitForApproval !== undefined) {
    command.error("error: --ndjson and --wait-for-approval need --prompt, --prompt-stdin or --ndjson-stdin");
  } else {
    const { serveOlderAcp } = await import("../../shim/serve.ts");
    await serveEditor(command, (gateway) => serveOlderAcp(gateway, options));
  }
}

async function serveEditor(command: Command, serve: (gateway: Gateway) => Promise<void>): Promise<void> {
  await withGateway(command, serve, "acp");
  // An editor that has gone may have left stdin open, or stdout unread.
  process.exit();
}
