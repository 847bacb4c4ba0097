import type { IncomingMessage } from "node:http";
import type { TokenSource } from "../auth/credential.ts";
import type { Endpoint } from "./endpoint.ts";

interface Answer {
  response: IncomingMessage;
  release(finished: boolean): void;
}

/** Sends with the current token and, if the server turns that down, once more with a new one. */
export async function sendWithToken<Posted extends Answer>(
  target: Endpoint,
  tokens: TokenSource,
  send: (signed: Endpoint) => Promise<Posted>,
  signal: AbortSignal,
): Promise<Posted> {
  const sendWith = (token: string): Promise<Posted> => {
    // So that a failure which quotes the token is stored without it.
    target.key = token;
    const mayBeKey = target.choice.kind === "anthropic" && !tokens.bearerOnly;
    const headers = { ...target.headers, authorization: `Bearer ${token}`, ...(mayBeKey && { "x-api-key": token }) };
    return send({ ...target, headers });
  };
  const token = await tokens.get(signal);
  const posted = await sendWith(token);
  if (posted.response.statusCode !== 401) return posted;
  posted.release(false);
  return sendWith(await tokens.get(signal, token));
}
