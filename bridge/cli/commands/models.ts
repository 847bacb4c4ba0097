import type { Command } from "commander";
import { printable } from "../../../core/base/text.ts";
import { withGateway } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { printPage, printResult } from "../output.ts";

const NO_MODEL = "No model is set up. Run palyra setup.";

export function addModelCommands(program: Command): void {
  const models = subcommand(program, "models", "the models that Palyra can use", "list");

  subcommand(
    models,
    "list",
    "list the models in your settings, and the best known of each vendor that has a key",
  ).action((_, command: Command) =>
    withGateway(command, async (gateway) => {
      const { MODEL_COLUMNS } = await import("../models/describe.ts");
      printPage(command, await gateway.call("models.list", {}), MODEL_COLUMNS, NO_MODEL);
    }),
  );

  subcommand(models, "status", "show the model that a run would use").action((_, command: Command) =>
    withGateway(command, async (gateway) => {
      printResult(command, await gateway.call("models.status", {}), ({ model }) => printable(model ?? NO_MODEL));
    }),
  );

  subcommand(models, "set", "set the default model in your settings", "anthropic/claude-opus-5-5")
    .argument("<provider/model>")
    .action((model: string, _, command: Command) =>
      withGateway(command, async (gateway) => {
        const set = await gateway.call("models.set", { model });
        printResult(command, set, () => printable(`The default model in your settings is now ${set.model}.`));
      }),
    );

  subcommand(models, "discover", "ask a provider's server which models it has", "ollama --save")
    .argument("[provider]", "if not that of the default model")
    .option("--save [model...]", "put them, or those named, in your settings")
    .action((provider: string | undefined, { save }: { save?: boolean | string[] }, command: Command) =>
      withGateway(command, async (gateway) => {
        const { DISCOVERED_COLUMNS } = await import("../models/describe.ts");
        const found = await gateway.call("models.discover", { provider, save });
        printPage(command, found, DISCOVERED_COLUMNS, "The server lists no model for chat.");
      }),
    );

  models
    .command("test-connection")
    .description("check with real requests that a model answers, calls tools, and has the window that Palyra counts on")
    .argument("[provider/model]", "if not the default one")
    .option("--full-window", "send a prompt that nearly fills the window, instead of at most 12,000 tokens")
    .addHelpText("after", example("palyra models test-connection ollama/qwen3-coder"))
    .action((model: string | undefined, { fullWindow }: { fullWindow?: boolean }, command: Command) =>
      withGateway(command, async (gateway) => {
        const { reportChecks } = await import("../setup/doctor.ts");
        reportChecks(command, await gateway.call("models.test_connection", { model, full_window: fullWindow }));
      }),
    );

  models
    .command("explain")
    .description("show which model a prompt would get, and why; nothing is sent")
    .argument("[prompt...]")
    .option("--model <provider/model>", "if not the default one; auto chooses")
    .addHelpText("after", example('palyra models explain --model auto "fix the flaky test"'))
    .action((words: string[], { model }: { model?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const { describeChoice } = await import("../models/describe.ts");
        const request = { prompt: words.join(" "), model, cwd: process.cwd() };
        printResult(command, await gateway.call("models.explain", request), describeChoice);
      }),
    );
}
