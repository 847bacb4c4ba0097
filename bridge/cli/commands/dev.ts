import type { Command } from "commander";
import type { DevOptions } from "../dev.ts";
import { parsePort, subcommand } from "../options.ts";

export function addDevCommand(program: Command): void {
  subcommand(program, "dev", "serve the run viewer: a read-only page of runs, transcripts and costs", "--open")
    .option("--host <address>", "where to listen", "127.0.0.1")
    .option("--port <port>", "the first port to try; 0 picks any", parsePort, 7143)
    .option("--open", "open it in a browser")
    .option("--attach <store or url>", "show another state root, a backup of one, or a gateway")
    .option("--fresh", "show an empty scratch store, which is removed at the end")
    .option("--no-ui", "serve only the API")
    .option("--check", "start, check that the store can be read, and exit")
    .option("--insecure", "allow an address beyond loopback, although there is no TLS")
    .action(async (options: DevOptions, command: Command) => (await import("../dev.ts")).runViewer(command, options));
}
