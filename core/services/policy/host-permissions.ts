import { PalyraError } from "../../base/errors.ts";
import { isLoopback, isThisMachine } from "../../base/hosts.ts";
import { type Destination, isAddressOrLocalhost, nameOf } from "../../base/http/address.ts";
import { type Action, MAX_TITLE_LENGTH } from "../../schema/action.ts";
import type { Effect } from "../../schema/approval.ts";
import type { RequiredPermission } from "./permission.ts";
import type { PolicyRule } from "./policy.ts";

const PATTERN = /^(?:https?:\/\/)?(\*\.)?([^\s*/\\@?#]+?)(?::(\d{1,5}|\*))?\/?$/i;

/** It changes nothing here, so plan mode may ask for it. But a URL can carry out whatever the model has read. */
export function fetchNeeds({ url: href }: Action & { type: "fetch" }): RequiredPermission[] {
  const url = new URL(href);
  const cause = `It sends a request to \`${url.host}\`.`;
  const destination = { hostname: url.hostname, port: Number(url.port || (url.protocol === "https:" ? 443 : 80)) };
  const isCutInTitle = `Fetch ${href}`.length > MAX_TITLE_LENGTH;
  return [
    {
      kind: "fetch",
      subject: url.host,
      cause: isCutInTitle ? `${cause} The URL in full: ${href}` : cause,
      changes: false,
      matches: (pattern, effect) => covers(pattern, destination, effect, !url.port),
      suggest: () => (url.host.includes("*") ? undefined : url.host),
    },
  ];
}

/** The command that makes the connection has been decided on by itself. */
export function connectNeeds(action: Action & { type: "connect" }): RequiredPermission[] {
  const subject = nameOf(action);
  const host = `\`${subject}\`${isThisMachine(action.hostname) ? " on this machine, outside the sandbox" : ""}`;
  const cause = action.has_failed
    ? `The command failed after the sandbox had refused a connection to ${host}. If you allow it, the model can try again.`
    : `The command waits to connect to ${host}, and could send it whatever it can read.`;
  const matches: RequiredPermission["matches"] = (pattern, effect) => covers(pattern, action, effect);
  return [{ kind: "host", subject, cause, changes: false, matches, suggest: () => subject }];
}

/** What the `hostRules` of a session say of a connection from its sandbox, if anything. */
export function effectOn(destination: Destination, rules: PolicyRule[]): Effect | undefined {
  const matching = rules.filter(({ pattern, effect }) => covers(pattern, destination, effect));
  return (matching.find(({ effect }) => effect === "deny") ?? matching[0])?.effect;
}

/** The ports on this machine's loopback that `rules` allow by their numbers. */
export function loopbackServices(rules: PolicyRule[]): Destination[] {
  const named = rules.flatMap(({ pattern }) => parsePattern(pattern) ?? []);
  return named
    .map(({ hostname, port }) => ({ hostname, port: Number(port) }))
    .filter(({ hostname, port }) => isLoopback(hostname) && port > 0 && port <= 65_535)
    .filter((service) => effectOn(service, rules) === "allow");
}

/** A name without a port stands for all its ports in `sandbox.allowed_hosts`. */
export function onAllPorts(pattern: string): string {
  const rule = parsePattern(pattern);
  return rule && !rule.port ? `${rule.subdomains ? "*." : ""}${rule.hostname}:*` : pattern;
}

export function validateHostPattern(pattern: string): void {
  if (pattern === "*" || parsePattern(pattern)) return;
  const forms = "example.com, *.example.com, localhost:3000 or *";
  throw new PalyraError("invalid", `"${pattern}" is not a host. Write one with no path, as in ${forms}.`);
}

/** A rule that denies errs on the wide side: without a port it holds for all ports. */
function covers(
  pattern: string,
  { hostname, port }: Destination,
  effect: Effect,
  isDefaultPort = port === 80 || port === 443,
): boolean {
  if (pattern === "*") return effect === "deny" || (isDefaultPort && !isAddressOrLocalhost(hostname));
  const rule = parsePattern(pattern);
  if (!rule) return false;
  const portFits = rule.port ? rule.port === "*" || Number(rule.port) === port : effect === "deny" || isDefaultPort;
  return portFits && (hostname === rule.hostname || (rule.subdomains && hostname.endsWith(`.${rule.hostname}`)));
}

function parsePattern(pattern: string): { hostname: string; port?: string; subdomains: boolean } | undefined {
  const [, star, name, port] = PATTERN.exec(pattern) ?? [];
  const hostname = name && URL.parse(`https://${name}`)?.hostname.replace(/\.+$/, "");
  return hostname ? { hostname, port, subdomains: star !== undefined } : undefined;
}
