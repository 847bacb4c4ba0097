import { createHmac, timingSafeEqual } from "node:crypto";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";

/** Names are in lower case. */
export type Headers = Record<string, string | undefined>;

/** Returns what tells this delivery from any other. That is always something signed, so a replay cannot change it. */
export async function verifySignature(secret: string, headers: Headers, body: Buffer): Promise<string> {
  const hub = headers["x-hub-signature-256"];
  if (hub !== undefined) {
    const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    if (isSame(hub.trim().toLowerCase(), expected)) return sha256(body);
    throw new PalyraError("auth", "The signature does not match the body and the routine's secret.");
  }
  if (headers["webhook-signature"] === undefined) {
    throw new PalyraError("auth", "The request is not signed. Send webhook-signature or x-hub-signature-256.");
  }
  const { Webhook } = await import("standardwebhooks");
  try {
    new Webhook(secret).verify(body, headers as Record<string, string>, { jsonParse: false });
  } catch (error) {
    throw new PalyraError("auth", `The signature is not valid: ${toFailure(error).message}.`);
  }
  return sha256(headers["webhook-id"] ?? "");
}

/** Monitoring systems cannot sign. They send the secret itself, as a bearer token or as a password. */
export function verifyToken(secret: string, { authorization = "" }: Headers): void {
  const [, scheme = "", value = ""] = /^(\S+) +(\S+)/.exec(authorization) ?? [];
  const token =
    scheme.toLowerCase() === "basic"
      ? Buffer.from(value, "base64")
          .toString()
          .replace(/^[^:]*:/, "")
      : value;
  if (!isSame(token, secret))
    throw new PalyraError("auth", "Send the routine's secret as a bearer token, or as a password.");
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}
