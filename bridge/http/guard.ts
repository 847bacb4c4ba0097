import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { PalyraError } from "../../core/base/errors.ts";
import { plainHost } from "../grpc/address.ts";

/** Another site can point a name of its own at this address, but cannot make a browser send an address as the name. */
export function assertSameSite({ headers }: IncomingMessage, listeningOn: string): void {
  const name = plainHost(URL.parse(`http://${headers.host}`)?.hostname ?? "");
  if (!isIP(name) && name !== listeningOn && name !== hostname().toLowerCase()) {
    throw new PalyraError("denied", "The viewer is not served under that name. Use its address.");
  }
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) {
    throw new PalyraError("denied", "The viewer answers no other site.");
  }
}

export function assertToken({ headers }: IncomingMessage, token: string): void {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  if (timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`))) return;
  throw new PalyraError("auth", "The token is missing or out of date. Open the link that palyra dev printed.");
}
