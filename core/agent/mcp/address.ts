import { PalyraError } from "../../base/errors.ts";

export function serverAddress(url: string): URL {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) {
    throw new PalyraError("invalid", "The url must be an address that starts with http:// or https://.");
  }
  if (parsed.username || parsed.password) {
    throw new PalyraError("invalid", "The url cannot hold a password. Send it in an Authorization header.");
  }
  return parsed;
}
