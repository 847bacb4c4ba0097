import { Command, CommanderError } from "commander";
import { finishPatchesBeforeEnding } from "../signals.ts";
import { VERSION } from "../version.ts";
import { addAcpCommand } from "./commands/acp.ts";
import { addAgentCommands, addTuiCommand } from "./commands/agent.ts";
import { addApprovalCommands } from "./commands/approvals.ts";
import { addAuthCommands } from "./commands/auth.ts";
import { addCaseCommands } from "./commands/case.ts";
import { addChannelCommands } from "./commands/channels.ts";
import { addConfigCommands, addTrustCommands } from "./commands/config.ts";
import { addDbCommands } from "./commands/db.ts";
import { addDevCommand } from "./commands/dev.ts";
import { addDeviceCommands } from "./commands/devices.ts";
import { addGatewayCommands, addWorkerCommand } from "./commands/gateway.ts";
import { addMcpCommands } from "./commands/mcp.ts";
import { addMemoryCommands } from "./commands/memory.ts";
import { addModelCommands } from "./commands/models.ts";
import { addPatchCommands } from "./commands/patch.ts";
import { addAutomationCommands, addCronCommands, addRoutineCommands } from "./commands/routines.ts";
import { addRunCommands } from "./commands/runs.ts";
import { addSessionCommands } from "./commands/sessions.ts";
import { addSetupCommands } from "./commands/setup.ts";
import { addStoreCommands } from "./commands/store.ts";
import { addStatusCommand, addTaskCommands } from "./commands/tasks.ts";
import { addUsageCommands } from "./commands/usage.ts";
import { EXIT_CODES, exitWhenOutputFails, reportFailure } from "./exit.ts";
import { example } from "./options.ts";

const COMMAND_GROUPS = [
  addTuiCommand,
  addSetupCommands,
  addAcpCommand,
  addAgentCommands,
  addTaskCommands,
  addStatusCommand,
  addSessionCommands,
  addRunCommands,
  addPatchCommands,
  addApprovalCommands,
  addTrustCommands,
  addAuthCommands,
  addModelCommands,
  addUsageCommands,
  addMemoryCommands,
  addCaseCommands,
  addRoutineCommands,
  addCronCommands,
  addAutomationCommands,
  addMcpCommands,
  addConfigCommands,
  addGatewayCommands,
  addWorkerCommand,
  addChannelCommands,
  addDeviceCommands,
  addDevCommand,
  addStoreCommands,
  addDbCommands,
];

/** Commander quotes an argument that it does not expect, and a DSN or a queue's address may hold a password. */
const QUOTED_LOGIN = /(?<=(?:postgres(?:ql)?|valkeys?|rediss?):\/\/|--postgres-dsn=).*(?=')/is;

export function buildProgram(): Command {
  const program = new Command("palyra")
    .description("A coding agent for your editor and your terminal.")
    .version(VERSION)
    .option("--json", "print one JSON value")
    .option("--config <file>", "the settings file (PALYRA_CONFIG)")
    .option("--state-root <folder>", "where sessions are stored (PALYRA_STATE_ROOT)")
    .option("--gateway <url>", "work through that gateway, or off (PALYRA_GATEWAY)")
    .option("--token <token>", "for the gateway (PALYRA_TOKEN)")
    .option("--gateway-ca <file>", "the certificate to trust it by")
    .configureOutput({ outputError: (text, write) => write(text.replace(QUOTED_LOGIN, "[hidden]")) })
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", example("palyra setup && palyra"))
    .exitOverride();
  for (const addCommands of COMMAND_GROUPS) addCommands(program);
  return program;
}

export async function runCli(argv: string[]): Promise<void> {
  exitWhenOutputFails();
  finishPatchesBeforeEnding();
  const program = buildProgram();
  try {
    await program.parseAsync(withLoginAsSetup(program, argv));
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT_CODES.invalid;
    else reportFailure(error);
  }
}

/** `palyra --login` is `palyra setup`. As an option of the program, it would hide any command's own `--login`. */
function withLoginAsSetup(program: Command, argv: string[]): string[] {
  if (!argv.includes("--login")) return argv;
  const { operands, unknown } = program.parseOptions(argv.slice(2));
  return operands.length === 0 && unknown[0] === "--login" ? argv.with(argv.indexOf("--login"), "setup") : argv;
}
