import { userInfo } from "node:os";
import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import { unlessItFails } from "../../core/base/errors.ts";
import { printable } from "../../core/base/text.ts";
import type { Settings } from "../../core/schema/settings/settings.ts";
import { adapters } from "../protocol-adapters.ts";
import { terminationSignal } from "../signals.ts";
import type { GlobalOptions } from "./options.ts";

type Work = (gateway: Gateway) => Promise<void>;
type Action = (gateway: Gateway, command: Command) => Promise<void>;

/** People sit at these, and would rather wait for a gateway to come back than have them end. */
const PATIENT_SURFACES = ["acp", "tui", "viewer"];

/** Runs `work` against the gateway that the flags, the environment or the settings name, or else this process's own. */
export async function withGateway(command: Command, work: Work, surface = "cli"): Promise<void> {
  const options = command.optsWithGlobals<GlobalOptions>();
  const env = environmentOf(options);
  const url = options.gateway ?? (env.PALYRA_GATEWAY?.trim() || (await gatewaySettings(env))?.url);
  return connect({ ...options, gateway: url }, surface, work);
}

/** A command's action that runs against its gateway. */
export function acting(action: Action, through: typeof withOwnGateway = withGateway): (this: Command) => Promise<void> {
  return function () {
    return through(this, (gateway) => action(gateway, this));
  };
}

/** The same, where the action's module is loaded only when it runs. */
export function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, Action>>,
  name: Name,
  through?: typeof withOwnGateway,
): (this: Command) => Promise<void> {
  return acting(async (gateway, command) => (await load())[name](gateway, command), through);
}

/** For a command about this machine's own gateway or store. Only the flag sends it elsewhere. */
export function withOwnGateway(command: Command, work: Work): Promise<void> {
  return connect(command.optsWithGlobals(), "cli", work);
}

export async function connect(options: GlobalOptions, surface: string, work: Work): Promise<void> {
  const env = environmentOf(options);
  if (namesGateway(options.gateway)) {
    const { withRemoteGateway } = await import("../grpc/client/dial.ts");
    const caFile = options.gatewayCa ?? (await gatewaySettings(env))?.ca_file;
    return withRemoteGateway({ url: options.gateway, caFile, patient: PATIENT_SURFACES.includes(surface) }, env, work);
  }
  const { LocalGateway } = await import("../../core/app/local-gateway.ts");
  // The terminal interface owns the screen.
  const notify = surface === "tui" ? undefined : printNotice;
  const gateway = new LocalGateway(
    { principal: localUser(), surface, access: "local", notify, signal: terminationSignal },
    env,
    undefined,
    adapters,
  );
  try {
    await work(gateway);
  } finally {
    await gateway.close();
  }
}

export function namesGateway(url: string | undefined): url is string {
  return !/^\s*(off)?\s*$/i.test(url ?? "");
}

/** The flags that stand for environment variables win over them. */
export function environmentOf({ config, stateRoot, token, postgresDsn }: GlobalOptions): NodeJS.ProcessEnv {
  return {
    ...process.env,
    ...(config && { PALYRA_CONFIG: config }),
    ...(stateRoot && { PALYRA_STATE_ROOT: stateRoot }),
    ...(token && { PALYRA_TOKEN: token }),
    ...(postgresDsn && { PALYRA_POSTGRES_DSN: postgresDsn }),
  };
}

/** Broken settings are reported by whatever needs them, and must not stop the commands that fix them. */
async function gatewaySettings(env: NodeJS.ProcessEnv): Promise<Settings["gateway"] | undefined> {
  const { localSettings } = await import("../../core/app/local-settings.ts");
  return unlessItFails(() => localSettings(env).gateway);
}

export function printNotice(text: string): void {
  process.stderr.write(`palyra: ${printable(text)}\n`);
}

function localUser(): string {
  // A container may run as an id that has no name.
  return unlessItFails(() => userInfo().username) ?? `uid ${process.getuid?.()}`;
}
