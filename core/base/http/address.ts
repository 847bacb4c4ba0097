import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { PalyraError } from "../errors.ts";
import { isThisMachine } from "../hosts.ts";

const MAX_URL_LENGTH = 4000;

/** This machine, and the link-local ranges where clouds hand out credentials. */
const NEARBY = new BlockList();
NEARBY.addSubnet("0.0.0.0", 8);
NEARBY.addSubnet("127.0.0.0", 8);
NEARBY.addSubnet("169.254.0.0", 16);
NEARBY.addSubnet("::", 127, "ipv6");
NEARBY.addSubnet("fe80::", 10, "ipv6");

/** Where a connection goes. The name is spelled as in a URL. */
export interface Destination {
  hostname: string;
  port: number;
}

/** Undefined for a name that no host could have. A command chooses the name, and the user is shown it. */
export function destinationOf(name: string, port: number): Destination | undefined {
  const hostname = URL.parse(`http://${name}`)?.hostname.replace(/\.+$/, "") ?? "";
  return /^([\w.-]{1,253}|\[[\da-f:]+\])$/.test(hostname) && port > 0 ? { hostname, port } : undefined;
}

/** As a rule names it, which is without the port of http or https. */
export function nameOf({ hostname, port }: Destination): string {
  return port === 80 || port === 443 ? hostname : `${hostname}:${port}`;
}

/** An address in the one spelling that is shown, decided on and requested. Without a scheme it is https, except on this machine. */
export function webAddress(text: string): URL {
  const typed = text.trim();
  if (typed.length > MAX_URL_LENGTH) throw new PalyraError("invalid", `The URL is over ${MAX_URL_LENGTH} characters.`);
  const hasScheme = /^[a-z][a-z\d+.-]*:(?!\d+(?:[/?#]|$))/i.test(typed);
  const url = URL.parse(hasScheme ? typed : `${defaultScheme(typed)}://${typed}`);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new PalyraError("invalid", `"${typed}" is not an http or https URL.`);
  }
  if (url.username || url.password) throw new PalyraError("invalid", "A URL with a user name or password is refused.");
  url.hash = "";
  url.hostname = url.hostname.replace(/\.+$/, "");
  return url;
}

/** A dev server hardly ever has a certificate. */
function defaultScheme(address: string): string {
  return isThisMachine(URL.parse(`http://${address}`)?.hostname ?? "") ? "http" : "https";
}

/** Whether a host shows, to whoever approves it, that it may be no public site. */
export function isAddressOrLocalhost(hostname: string): boolean {
  return isIP(hostname) !== 0 || hostname.startsWith("[") || /(^|\.)localhost$/.test(hostname);
}

/** Anyone can point a name of theirs at 127.0.0.1. This checks the very addresses that the socket will use. */
export function guardedLookup(resolve: LookupFunction = lookup): LookupFunction {
  return (hostname, options, done) => {
    resolve(hostname, options, (error, found, family) => {
      if (error || isAddressOrLocalhost(hostname)) return done(error, found, family);
      const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
      const nearby = addresses.find((address) => NEARBY.check(address, isIP(address) === 6 ? "ipv6" : "ipv4"));
      if (!nearby) return done(null, found, family);
      const cause = `it leads to ${nearby}, a loopback or link-local address, which must be asked for by its number`;
      done(new PalyraError("denied", cause), found, family);
    });
  };
}
