import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { printable } from "../../../core/base/text.ts";
import type { Device } from "../../../core/features/devices/index.ts";
import { idOf, type PageOptions } from "../options.ts";
import { type Columns, facts, printPage, printResult, relativeTime, shortId } from "../output.ts";

const COLUMNS: Columns<Device> = {
  ID: (device) => shortId(device.id),
  NAME: (device) => device.name,
  STATUS: (device) => device.status,
  SEEN: lastSeen,
  FROM: (device) => device.address,
  PAIRED: (device) => relativeTime(device.paired_at),
};

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("devices.list", command.opts<PageOptions>());
  printPage(command, page, COLUMNS, "No devices. Pair one with palyra pairing code.");
}

export async function show(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("devices.show", { id: idOf(command) }), describe);
}

export async function rotate(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("devices.rotate", { id: idOf(command) }), (device) => {
    const { name, status, rotation_pending } = device;
    if (!rotation_pending) return printable(`"${name}" has a new key and certificate. The old ones are refused.`);
    const when = status === "connected" ? "once its calls have ended" : "when it next connects";
    return printable(`"${name}" gets a new key and certificate ${when}. Until then the old ones work.`);
  });
}

export async function revoke(gateway: Gateway, command: Command): Promise<void> {
  const revoked = await gateway.call("devices.revoke", { id: idOf(command) });
  printResult(command, revoked, ({ name }) => printable(`Revoked "${name}".`));
}

export async function remove(gateway: Gateway, command: Command): Promise<void> {
  const removed = await gateway.call("devices.remove", { id: idOf(command) });
  printResult(command, removed, ({ name }) => printable(`Removed "${name}".`));
}

function lastSeen({ status, last_seen_at }: Device): string {
  if (status === "connected") return "now";
  return last_seen_at ? relativeTime(last_seen_at) : "never";
}

function describe(device: Device): string {
  const { id, name, status, revoked_at, platform, version, certificate_expires_at, rotation_pending } = device;
  const fields = {
    Device: `${name} (${id})`,
    Status: revoked_at ? `revoked ${relativeTime(revoked_at)}` : status,
    Seen: `${lastSeen(device)}, from ${device.address}`,
    System: platform && `${platform}, Palyra ${version}`,
    Paired: `${relativeTime(device.paired_at)}, by ${device.paired_by}`,
    Certificate: device.fingerprint,
    Expires: !revoked_at && relativeTime(certificate_expires_at) + (rotation_pending ? "; a rotation is pending" : ""),
  };
  return printable(facts(fields));
}
