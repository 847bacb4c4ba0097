import { type Command, InvalidArgumentError } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { OutputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import { acting } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { type Columns, printPage, printResult, table } from "../output.ts";
import { withProject } from "./approvals.ts";

type Pairs = Record<string, string>;

interface AddOptions {
  transport?: string;
  env?: Pairs;
  header?: Pairs;
  inProject?: boolean;
}

const COLUMNS: Columns<OutputOf<"mcp.add">> = {
  NAME: (server) => server.id,
  FROM: (server) => server.source,
  TRANSPORT: (server) => server.transport,
  TARGET: (server) => server.target,
};

const ADD_EXAMPLE = "palyra mcp add memory -- npx -y @modelcontextprotocol/server-memory";

export function addMcpCommands(program: Command): void {
  const mcp = program
    .command("mcp")
    .description("MCP servers, whose tools the agent can use")
    .addHelpText("after", example(ADD_EXAMPLE));

  withProject(subcommand(mcp, "list", "list your servers and the project's, without starting them")).action(
    acting(list),
  );

  mcp
    .command("add")
    .description("add a server to your config.toml")
    .argument("<name>")
    .argument("<target...>", "an address, or after -- a command with its arguments")
    .option("--transport <kind>", "for an address: http (the default) or sse")
    .option("-e, --env <NAME=value>", "a variable for the command; may be repeated", pairsAt("=", "NAME=value"))
    .option("--in-project", "run the command in each project's folder, where the project's files can affect it")
    .option("-H, --header <Name: value>", "a header for the address; may be repeated", pairsAt(":", '"Name: value"'))
    .addHelpText("after", example(ADD_EXAMPLE))
    .showHelpAfterError(`Put a command after --, as in: ${ADD_EXAMPLE}`)
    .action(acting(add));

  subcommand(mcp, "remove", "remove a server from your config.toml", "memory")
    .argument("<name>")
    .action(acting(remove));

  withProject(subcommand(mcp, "test", "start a server and list its tools", "memory"))
    .argument("<name>")
    .action(acting(test));

  withProject(subcommand(mcp, "login", "log in to a remote server in your browser", "tracker"))
    .argument("<name>", "or the address of a server that your editor passes")
    .action(acting(login));

  withProject(subcommand(mcp, "logout", "remove the stored login to a server", "tracker"))
    .argument("<name>", "or its address")
    .action(acting(logout));
}

async function list(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("mcp.list", command.opts<{ cwd: string }>());
  printPage(command, page, COLUMNS, "No MCP servers are set up. Add one with palyra mcp add.");
  if (page.notice) process.stderr.write(`${printable(page.notice)}\n`);
}

async function add(gateway: Gateway, command: Command): Promise<void> {
  const [id = "", target = "", ...args] = command.args;
  const { transport, env, header: headers, inProject: in_project } = command.opts<AddOptions>();
  const place = /^\w+:\/\//.test(target) ? { url: target } : { command: target };
  const server = { ...place, ...(args.length > 0 && { args }), transport, env, headers, in_project };
  const added = await gateway.call("mcp.add", { id, server });
  printResult(command, added, () => `Added ${added.id}. To try it: palyra mcp test ${added.id}`);
}

async function remove(gateway: Gateway, command: Command): Promise<void> {
  const removed = await gateway.call("mcp.remove", { id: command.args[0] ?? "" });
  printResult(command, removed, ({ id }) => printable(`Removed ${id}.`));
}

async function test(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("mcp.test", named(command)), ({ id, tools }) => {
    if (tools.length === 0) return printable(`${id} works, but has no tools.`);
    const rows = table(tools, { TOOL: (tool) => tool.name, DESCRIPTION: (tool) => tool.description ?? "" });
    return `${printable(id)} works.\n${rows}`;
  });
}

async function login(gateway: Gateway, command: Command): Promise<void> {
  const { awaitCallback } = await import("../login-callback.ts");
  const query = await awaitCallback(async (redirect_uri) => {
    const { url } = await gateway.call("mcp.login.start", { ...named(command), redirect_uri });
    process.stderr.write(`Open this page in a browser on this computer:\n${printable(url)}\n`);
    return url;
  });
  const done = await gateway.call("mcp.login.finish", { ...named(command), query });
  printResult(command, done, ({ id }) => printable(`Logged in to ${id}.`));
}

async function logout(gateway: Gateway, command: Command): Promise<void> {
  const done = await gateway.call("mcp.logout", named(command));
  printResult(command, done, ({ id }) => printable(`Removed the login to ${id}.`));
}

function named(command: Command): { cwd: string; id: string } {
  return { ...command.opts<{ cwd: string }>(), id: command.args[0] ?? "" };
}

function pairsAt(separator: string, form: string): (text: string, before?: Pairs) => Pairs {
  return (text, before) => {
    const at = text.indexOf(separator);
    if (at < 1) throw new InvalidArgumentError(`Write ${form}.`);
    return { ...before, [text.slice(0, at).trim()]: text.slice(at + 1).trim() };
  };
}
