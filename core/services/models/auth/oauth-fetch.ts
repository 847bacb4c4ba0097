import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import type { CustomFetch } from "openid-client";
import { errorCode, toFailure } from "../../../base/errors.ts";
import { routeTo } from "../../../base/http/route.ts";
import { isPrivateRoute } from "../../../schema/settings/auth.ts";
import { ModelError } from "../model-error.ts";

/** Reaches an authorisation server as models are reached, through the user's proxy, which Node's `fetch` ignores. */
export const oauthFetch: CustomFetch = async (address, { method, headers, body, signal }) => {
  const url = new URL(address);
  if (!isPrivateRoute(address)) {
    throw new ModelError("auth", `The authorisation server names ${url.origin}, which is not https.`);
  }
  const route = await routeTo(url);
  const payload = await new Response(body).text();
  const [response, answer] = await new Promise<IncomingMessage>((resolve, reject) => {
    // A pooled connection may have been closed, and a refresh is not safe to send twice.
    const options = { method, headers: { ...headers, connection: "close" }, signal };
    route.request(url, options).on("response", resolve).on("error", reject).end(payload);
  })
    .then(async (message) => [message, await buffer(message)] as const)
    .catch((error: unknown) => {
      const cause = signal?.aborted ? "no answer in time" : (errorCode(error) ?? toFailure(error).message);
      throw new ModelError("transient", `Cannot reach the authorisation server at ${url.origin} (${cause}).`);
    });

  const { statusCode: status = 500 } = response;
  if (status >= 500 || status === 429) {
    throw new ModelError("transient", `The authorisation server at ${url.origin} failed (${status}).`);
  }
  const type = response.headers["content-type"] ?? "";
  return new Response(answer.length > 0 ? new Uint8Array(answer) : null, { status, headers: { "content-type": type } });
};
