import { readFileSync } from "node:fs";
import { unlessItFails } from "../../base/errors.ts";

const LISTENING = "0A";

export interface Listener {
  port: number;
  /** How a program in the same network reaches it. */
  host: string;
}

/** The paths that the Unix sockets of Palyra's own network are bound to. Only Linux lists them. */
export function hostSockets(): string[] {
  const paths = rowsOf("/proc/net/unix").flatMap((row) => /^(?:\S+ +){7}([^@].*)$/.exec(row)?.[1] ?? []);
  return [...new Set(paths)];
}

/** The TCP servers in the network of a process. */
export function listenersOf(pid: number): Listener[] {
  const rows = ["tcp", "tcp6"].flatMap((table) => rowsOf(`/proc/${pid}/net/${table}`));
  return rows.flatMap((row) => {
    const [, local = "", , state] = row.trim().split(/\s+/);
    const [address = "", port = ""] = local.split(":");
    return state === LISTENING ? { port: parseInt(port, 16), host: hostOf(address) } : [];
  });
}

/** The kernel prints an address as words of four bytes, each in reverse order. */
function hostOf(address: string): string {
  const ipv4 = Buffer.from(address.slice(-8), "hex").reverse();
  if (ipv4[0] === 127) return ipv4.join(".");
  return address.length > 8 ? "[::1]" : "127.0.0.1";
}

function rowsOf(table: string): string[] {
  // There is no such table without IPv6, on macOS, or once the process has ended.
  return unlessItFails(() => readFileSync(table, "utf8").split("\n").slice(1)) ?? [];
}
