import { type Command, Option } from "commander";
import { lazily } from "../connect.ts";
import { example, parseDuration, subcommand, withId, withPageOptions } from "../options.ts";

const DEVICE = "its name, or the start of its id";

export function addDeviceCommands(program: Command): void {
  addPairingCommands(program);
  addNodeCommand(program);
  addNodesCommands(program);
  addIdentityCommands(program);
}

function addPairingCommands(program: Command): void {
  const load = (): Promise<typeof import("../devices/pairing.ts")> => import("../devices/pairing.ts");
  const pairing = subcommand(program, "pairing", "let another machine become a node of your gateway", "code");

  subcommand(pairing, "code", "make a code that pairs one device", "--method qr --ttl 2m")
    .option("--method <method>", "pin (the default), or qr for a longer secret and a QR code")
    .addOption(new Option("--ttl <duration>", "how long it lasts (10m)").argParser(parseDuration).conflicts("ttlMs"))
    .option("--ttl-ms <ms>", "the same, in milliseconds")
    .action(async (_, command: Command) => (await load()).code(command));

  withPageOptions(subcommand(pairing, "list", "list the devices that wait to be paired"))
    .option("--all", "also the requests that were settled")
    .action(lazily(load, "list"));

  withId(subcommand(pairing, "approve", "pair a device that waits; compare its check code first", "build-box"), DEVICE)
    .option("--reason <text>", "for the audit")
    .action(lazily(load, "approve"));

  withId(subcommand(pairing, "reject", "turn away a device that waits", "build-box"), DEVICE)
    .option("--reason <text>", "for the audit; the device is told it")
    .action(lazily(load, "reject"));
}

function addNodeCommand(program: Command): void {
  subcommand(program, "node", "lend this machine to a gateway", "run --name build-box --pair palyra://…")
    .command("run")
    .description("connect, and offer system.health and what these flags enable, until stopped")
    .option("--name <name>", "the device's name; this machine's by default")
    .option("--pair <url>", "the URL from palyra pairing code; only the first time")
    .option("--address <host:port>", "where the gateway is, if not where the URL says")
    .option("--files <folders...>", "let it list and read files there")
    .option("--writable-files <folders...>", "let it also write files there")
    .option("--shell", "let it run any command as you")
    .option("--mcp <servers...>", "let it use the tools of these MCP servers in your settings")
    .addHelpText("after", example("palyra node run --name build-box --files ~/logs --shell"))
    .action(async (_, command: Command) => (await import("../devices/node-run.ts")).run(command));
}

function addNodesCommands(program: Command): void {
  const load = (): Promise<typeof import("../devices/nodes.ts")> => import("../devices/nodes.ts");
  const nodes = subcommand(program, "nodes", "see and use what paired machines offer", "list");

  withPageOptions(subcommand(nodes, "list", "list the nodes and their capabilities")).action(lazily(load, "list"));

  withId(nodes.command("describe"), DEVICE)
    .description("show a node's capabilities, and the input that each takes")
    .addHelpText("after", example("palyra nodes describe build-box"))
    .action(lazily(load, "describe"));

  nodes
    .command("invoke")
    .description("call a capability, and print its output as JSON")
    .argument("<device>", DEVICE)
    .argument("<capability>", "such as system.health")
    .addOption(new Option("--input-json <json>", "its input, an object").conflicts("inputStdin"))
    .option("--input-stdin", "read that from stdin")
    .addHelpText("after", example(`palyra nodes invoke build-box shell.run --input-json '{"command": "uptime"}'`))
    .action(lazily(load, "invoke"));
}

function addIdentityCommands(program: Command): void {
  const load = (): Promise<typeof import("../devices/devices.ts")> => import("../devices/devices.ts");
  const devices = subcommand(program, "devices", "the machines that were paired, and their certificates", "list");

  withPageOptions(subcommand(devices, "list", "list the devices, revoked ones too")).action(lazily(load, "list"));

  const descriptions = [
    ["show", "show a device and its certificate"],
    ["rotate", "give a device a new key and certificate, without pairing again"],
    ["revoke", "cut a device off at once, and refuse it from now on"],
    ["remove", "revoke a device, and forget it"],
  ] as const;
  for (const [name, description] of descriptions) {
    withId(devices.command(name), DEVICE)
      .description(description)
      .addHelpText("after", example(`palyra devices ${name} build-box`))
      .action(lazily(load, name));
  }
}
