import { createHmac, randomUUID } from "node:crypto";
import { routineHome } from "./home.ts";

export const hubSigned = (secret, body) => ({
  "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
});

/** As the Standard Webhooks specification has it, with none of the library that Palyra uses. */
export function standardSigned(secret, body, { id = randomUUID(), seconds = Math.floor(Date.now() / 1000) } = {}) {
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${seconds}.${body}`).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": String(seconds), "webhook-signature": `v1,${signature}` };
}

export async function post(url, body, headers) {
  const response = await fetch(url, { method: "POST", body, headers });
  return { code: response.status, headers: response.headers, ...(await response.json()) };
}

/** So that events are stored, and no run starts. */
export const HELD = { delay_ms: 3_600_000 };

/** Adds a routine to a user whose gateway runs, and gives what a sender needs. `send` signs a value as JSON. */
export async function addHook(user, fields) {
  const { id, urls } = await user.create(fields);
  const { secret } = await user.own.call("routines.signing_secret", { id });
  const [url] = urls;
  const send = (value, { to = url, ...options } = {}) =>
    post(to, JSON.stringify(value), standardSigned(secret, JSON.stringify(value), options));
  return { id, url, urls, secret, send };
}

/** A user with a real gateway, and one routine. */
export async function hookHome(fields, options) {
  const user = await routineHome(options);
  const served = await user.serve();
  return { ...user, served, ...(await addHook(user, fields)) };
}

export async function kill({ child }) {
  child.kill("SIGKILL");
  await child.exited;
}
