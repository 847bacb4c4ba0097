import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { OutputOf } from "../../../core/app/operations.ts";
import { isLoopback, splitAddress } from "../../../core/base/hosts.ts";
import { printable } from "../../../core/base/text.ts";
import { type Pairing, parsePairingUrl } from "../../../core/features/devices/index.ts";
import { withOwnGateway } from "../connect.ts";
import { idOf, type PageOptions } from "../options.ts";
import { type Columns, printPage, printResult, relativeTime, shortId } from "../output.ts";

const HOST_STEP = `The gateway listens on this machine only. To pair another, restart it and make a new code:
  palyra gateway stop && palyra gateway run --host 0.0.0.0`;

const COLUMNS: Columns<Pairing> = {
  ID: (pairing) => shortId(pairing.id),
  NAME: (pairing) => pairing.name,
  CHECK: (pairing) => pairing.check_code,
  FROM: (pairing) => pairing.address,
  STATUS: (pairing) => pairing.status,
  ASKED: (pairing) => relativeTime(pairing.requested_at),
  OFFERS: (pairing) => pairing.capabilities.join(", "),
};

export function code(command: Command): Promise<void> {
  const { method, ttl, ttlMs } = command.opts<{ method?: string; ttl?: number; ttlMs?: string }>();
  return withOwnGateway(command, async (own) => {
    const made = await own.call("pairing.code", { method, ttl_ms: ttl ?? ttlMs });
    const heading = made.method === "qr" ? await drawQr(made.url) : `PIN  ${made.code}`;
    printResult(command, made, () => `${heading}\n\n${instructions(made)}`);
  });
}

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const options = command.opts<PageOptions & { all?: boolean }>();
  const empty = options.all ? "No device has asked to be paired." : "No device is waiting to be paired.";
  printPage(command, await gateway.call("pairing.list", options), COLUMNS, empty);
}

export async function approve(gateway: Gateway, command: Command): Promise<void> {
  const approved = await gateway.call("pairing.approve", { ...command.opts(), id: idOf(command) });
  printResult(command, approved, ({ name }) => printable(`Approved "${name}". See palyra nodes describe ${name}.`));
}

export async function reject(gateway: Gateway, command: Command): Promise<void> {
  const rejected = await gateway.call("pairing.reject", { ...command.opts(), id: idOf(command) });
  printResult(command, rejected, ({ name }) => printable(`Rejected "${name}".`));
}

function instructions({ url, expires_at }: OutputOf<"pairing.code">): string {
  const host = splitAddress(parsePairingUrl(url).address)?.host ?? "";
  // A shell would read the brackets of an IPv6 address as a pattern.
  const word = url.includes("[") ? `"${url}"` : url;
  return [
    `It works once, until ${new Date(expires_at).toLocaleTimeString()}. On the device, run:`,
    `  palyra node run --pair ${word}`,
    "Then compare the check codes in palyra pairing list, and run palyra pairing approve NAME.",
    ...(isLoopback(host) ? ["", HOST_STEP] : []),
  ].join("\n");
}

async function drawQr(text: string): Promise<string> {
  const { renderUnicodeCompact } = await import("uqr");
  const drawn = renderUnicodeCompact(text, { border: 3 });
  // The light modules are the ones drawn, so a light theme would turn the code into its negative.
  return process.stdout.isTTY && process.stdout.hasColors() ? drawn.replace(/^.+$/gm, "\x1b[97;40m$&\x1b[0m") : drawn;
}
