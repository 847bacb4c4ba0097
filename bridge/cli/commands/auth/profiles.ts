import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import type { OutputOf } from "../../../../core/app/operations.ts";
import { printable } from "../../../../core/base/text.ts";
import { acting } from "../../connect.ts";
import { EXIT_CODES } from "../../exit.ts";
import { example, parseDuration, subcommand } from "../../options.ts";
import { type Columns, facts, printPage, printResult, relativeTime, table } from "../../output.ts";

type Profile = OutputOf<"auth.profiles.set">;

interface SetOptions {
  provider?: string;
  apiKeyStdin?: boolean;
  env?: string;
  command?: string;
  ttl?: number;
  clientId?: string;
  clientSecretStdin?: boolean;
  issuer?: string;
  scope?: string;
  resource?: string;
  redirectPort?: number;
  tokenUrl?: string;
  authorizationUrl?: string;
  deviceUrl?: string;
}

const NONE = "There are no auth profiles. Add one with palyra auth login, or palyra auth profiles set.";
const LABEL_WIDTH = "authorization_url".length;
const SET_EXAMPLE = "vault --command 'op read op://dev/anthropic/key' --provider anthropic";

const LIST: Columns<Profile> = {
  NAME: (profile) => profile.id,
  KIND: (profile) => profile.kind,
  STATUS: (profile) => profile.status,
  "USED BY": (profile) => profile.providers.join(", "),
  SOURCE: (profile) => profile.source ?? "",
};

const HEALTH: Columns<Profile> = {
  NAME: (profile) => profile.id,
  KIND: (profile) => profile.kind,
  STATUS: (profile) => profile.status,
  "TOKEN ENDS": (profile) => (profile.expires_at ? relativeTime(profile.expires_at) : ""),
};

export function addProfileCommands(auth: Command): void {
  const profiles = auth
    .command("profiles")
    .description("where credentials come from: a key, a variable, a command or OAuth")
    .addHelpText("after", example(`palyra auth profiles set ${SET_EXAMPLE}`));

  subcommand(profiles, "list", "list the profiles, without their secrets").action(acting(list));
  subcommand(profiles, "show", "show a profile", "work").argument("<name>").action(acting(show));
  subcommand(profiles, "set", "add or replace a profile", SET_EXAMPLE)
    .argument("<name>", "a provider of the same name uses it unasked")
    .option("--provider <name>", "make this provider use it")
    .option("--api-key-stdin", "store a key, typed or piped in")
    .option("--env <variable>", "read the key from this variable")
    .option("--command <line>", "run this, which prints a token")
    .option("--ttl <duration>", "how long to use the command's token (5m)", parseDuration)
    .option("--client-id <id>", "OAuth: the client that you registered for Palyra")
    .option("--issuer <url>", "OAuth: the authorisation server")
    .option("--scope <scopes>", "OAuth: with spaces between; many servers need offline_access")
    .option("--resource <uri>", "OAuth: the API that tokens are for")
    .option("--client-secret-stdin", "OAuth: store the client's secret, typed or piped in")
    .option("--redirect-port <port>", "OAuth: the port of http://127.0.0.1/callback, if it must be fixed", Number)
    .option("--token-url <url>", "OAuth: for a server without metadata")
    .option("--authorization-url <url>", "OAuth: likewise")
    .option("--device-url <url>", "OAuth: likewise")
    .action(acting(set));
  subcommand(profiles, "delete", "remove a profile and its secrets", "work").argument("<name>").action(acting(remove));
  subcommand(profiles, "health", "say what is missing or expired, and then exit with 3", "--refresh")
    .argument("[name]")
    .option("--refresh", "run each command and refresh each login, to see that they work")
    .action(acting(health));
}

async function list(gateway: Gateway, command: Command): Promise<void> {
  printPage(command, await gateway.call("auth.profiles.list", {}), LIST, NONE);
}

async function show(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("auth.profiles.show", { id: command.args[0] ?? "" }), (profile) => {
    const { oauth, ...settings } = profile.settings ?? {};
    const fields = {
      name: profile.id,
      kind: profile.kind,
      ...settings,
      ...oauth,
      "used by": profile.providers.join(", ") || "no provider",
      status: `${profile.status}. ${profile.message}`,
      ...(profile.expires_at && { "token ends": relativeTime(profile.expires_at) }),
    };
    return printable(facts(fields, LABEL_WIDTH));
  });
}

async function set(gateway: Gateway, command: Command): Promise<void> {
  const options = command.opts<SetOptions>();
  const { readSecret } = await import("../../read-input.ts");
  const saved = await gateway.call("auth.profiles.set", {
    id: command.args[0] ?? "",
    provider: options.provider,
    api_key: options.apiKeyStdin ? await readSecret("API key: ") : undefined,
    client_secret: options.clientSecretStdin ? await readSecret("Client secret: ") : undefined,
    settings: tableOf(options),
  });
  printResult(command, saved, ({ id, providers, status, message }) => {
    const use =
      providers.length > 0
        ? `Saved ${id}, for ${providers.join(", ")}.`
        : `Saved ${id}. No provider uses it yet: set auth_profile = "${id}" in one's table.`;
    return printable(status === "missing" ? `${use}\n${message}` : use);
  });
}

function tableOf(options: SetOptions): Record<string, unknown> | undefined {
  const ifAny = (fields: Record<string, unknown>): Record<string, unknown> | undefined =>
    Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
  const { env, command, ttl, issuer, scope, resource } = options;
  const oauth = ifAny({
    client_id: options.clientId,
    issuer,
    scope,
    resource,
    redirect_port: options.redirectPort,
    token_url: options.tokenUrl,
    authorization_url: options.authorizationUrl,
    device_url: options.deviceUrl,
  });
  return ifAny({ env, command, ttl_seconds: ttl && ttl / 1000, oauth });
}

async function remove(gateway: Gateway, command: Command): Promise<void> {
  const removed = await gateway.call("auth.profiles.delete", { id: command.args[0] ?? "" });
  printResult(command, removed, ({ id, providers }) =>
    printable(`Deleted ${id}.${providers.length > 0 ? ` It was used by ${providers.join(", ")}.` : ""}`),
  );
}

async function health(gateway: Gateway, command: Command): Promise<void> {
  const { refresh } = command.opts<{ refresh?: boolean }>();
  const page = await gateway.call("auth.profiles.health", { id: command.args[0], refresh });
  const ailing = page.items.filter(({ status }) => status !== "ok" && status !== "unchecked");
  printResult(command, page, ({ items }) =>
    items.length > 0 ? [table(items, HEALTH), ...ailing.map(({ message }) => printable(message))].join("\n") : NONE,
  );
  if (ailing.length > 0) process.exitCode = EXIT_CODES.auth;
}
