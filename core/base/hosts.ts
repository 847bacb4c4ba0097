import { isIPv6 } from "node:net";

/** As a URL spells them: the name, 127.0.0.0/8, ::1, and 127.0.0.0/8 mapped into IPv6. */
const LOOPBACK = /^(localhost\.?|127(\.\d+){3}|\[::1\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;
const WILDCARDS = new Set(["0.0.0.0", "[::]"]);

/** `host` is a name or an address without a port, in any spelling: `LocalHost`, `127.1`, `::1` or `[::1]`. */
export function isLoopback(host: string): boolean {
  return LOOPBACK.test(normalized(host));
}

/** For a host to connect to. A wildcard address then leads to loopback, although a server on it listens to everybody. */
export function isThisMachine(host: string): boolean {
  return isLoopback(host) || WILDCARDS.has(normalized(host));
}

function normalized(host: string): string {
  const url = URL.parse(`http://${host.includes(":") && !host.startsWith("[") ? `[${host}]` : host}`);
  return url && url.href === `http://${url.hostname}/` ? url.hostname : "";
}

export function addressOf(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Undefined for anything but `host:port`. */
export function splitAddress(address: string): { host: string; port: number } | undefined {
  const url = URL.parse(`palyra://${address}`);
  if (!url?.port || url.href !== `palyra://${url.host}`) return undefined;
  return { host: url.hostname.replace(/^\[(.*)\]$/, "$1"), port: Number(url.port) };
}
