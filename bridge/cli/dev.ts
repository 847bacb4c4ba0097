import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { isLoopback } from "../../core/base/hosts.ts";
import { printable } from "../../core/base/text.ts";
import { plainHost } from "../grpc/address.ts";
import { serveViewer, type ViewerOptions } from "../http/serve.ts";
import { onTermination } from "../signals.ts";
import { connect, withGateway } from "./connect.ts";
import type { GlobalOptions } from "./options.ts";
import { printResult } from "./output.ts";

const STORE_FILE = "palyra.db";
const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

export interface DevOptions extends ViewerOptions {
  open?: boolean;
  attach?: string;
  fresh?: boolean;
  check?: boolean;
  insecure?: boolean;
}

/** `palyra dev`. */
export async function runViewer(command: Command, typed: DevOptions): Promise<void> {
  const options = { ...typed, host: plainHost(typed.host) };
  const { attach, fresh, host } = options;
  if (attach && fresh) throw new PalyraError("invalid", "Give --attach or --fresh, not both.");
  if (!isLoopback(host) && !options.insecure) {
    const cause = `${host} is beyond loopback, where the token and all transcripts would travel without TLS.`;
    throw new PalyraError("invalid", `${cause} Use an SSH tunnel, or add --insecure.`);
  }

  const scratch = fresh ? mkdtempSync(join(tmpdir(), "palyra-dev-")) : undefined;
  const source = scratch ? { gateway: "off", stateRoot: scratch } : attach && sourceAt(attach);
  const serve = (gateway: Gateway): Promise<void> => show(command, gateway, options, scratch);
  try {
    await (source
      ? connect({ ...command.optsWithGlobals(), ...source }, "viewer", serve)
      : withGateway(command, serve, "viewer"));
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

async function show(command: Command, gateway: Gateway, options: DevOptions, scratch?: string): Promise<void> {
  await gateway.call("runs.list", { limit: 1 });
  const { url, origin, token, close } = await serveViewer(gateway, options);
  try {
    if (options.check) return printResult(command, { ok: true }, () => `The viewer can serve at ${origin}.`);
    const hint = scratch ? `\nTo fill its scratch store, run Palyra with --state-root ${scratch}` : "";
    printResult(command, { url, token, state_root: scratch ?? null }, () => printable(url + hint));
    if (options.open) openInBrowser(url);
    await new Promise<void>((stop) => onTermination(() => stop()));
  } finally {
    close();
  }
}

function sourceAt(typed: string): GlobalOptions {
  const path = resolve(typed);
  const stateRoot = basename(path) === STORE_FILE ? dirname(path) : path;
  if (existsSync(join(stateRoot, STORE_FILE))) return { gateway: "off", stateRoot };
  if (!existsSync(path) && /^\w+:\/\/|:\d+$/.test(typed.trim())) return { gateway: typed };
  throw new PalyraError("not_found", `${typed} is no gateway's URL, and no folder with a ${STORE_FILE} in it.`);
}

/** Not as a child that ends with Palyra: it may become the user's browser. */
function openInBrowser(url: string): void {
  const [program = "xdg-open", ...args] = OPENERS[process.platform] ?? [];
  spawn(program, [...args, url], { detached: true, stdio: "ignore" })
    .on("error", () => process.stderr.write(`palyra: There is no ${program} to open the link with.\n`))
    .unref();
}
