import type { Command } from "commander";
import { printable } from "../../../core/base/text.ts";
import { withGateway } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { printResult } from "../output.ts";
import { addProfileCommands } from "./auth/profiles.ts";

export function addAuthCommands(program: Command): void {
  const auth = program
    .command("auth")
    .description("API keys and logins, shared by the terminal and every editor")
    .addHelpText("after", example("palyra auth login anthropic"));

  auth
    .command("login")
    .description("store a provider's key, typed or piped in, and make it the default; or log in with OAuth")
    .argument("<provider>", "anthropic, openai, your own name for another server, or an OAuth profile")
    .option("--base-url <url>", "the address of another server")
    .option("--model <id>", "the model, if not the provider's default")
    .option("--device", "OAuth: confirm a code on another device, as over SSH")
    .addHelpText("after", example("palyra auth login local --base-url http://127.0.0.1:8080/v1 --model coder"))
    .action(async (name: string, _, command: Command) => {
      const { logIn } = await import("./auth/login.ts");
      await withGateway(command, (gateway) => logIn(gateway, command, name));
    });

  subcommand(auth, "logout", "remove the stored key or login of a provider or profile", "anthropic")
    .argument("<provider>")
    .action((provider: string, _, command: Command) =>
      withGateway(command, async (gateway) => {
        const removed = await gateway.call("auth.logout", { provider });
        const caveat = removed.revoked === false ? " Its server did not confirm that the tokens are revoked." : "";
        printResult(command, removed, () => printable(`Logged out of ${removed.provider}.${caveat}`));
      }),
    );

  addProfileCommands(auth);
}
