import { randomUUID } from "node:crypto";
import {
  auth,
  Client,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  RegistrationRejectedError,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { proxiedFetch } from "../../base/http/proxied-fetch.ts";
import { startOf } from "../../base/text.ts";
import { storedMcpLogin, storeMcpLogin } from "../../platform/secrets/credentials.ts";
import type { Services } from "../../platform/services.ts";
import type { ServerSpec } from "../../schema/settings/mcp.ts";
import { CLIENT_INFO, QUIET } from "./client-options.ts";
import { maskSecrets } from "./secrets.ts";
import { remoteTransport } from "./transport.ts";

const STEP_TIMEOUT_MS = 30_000;
const NO_REGISTRATION = "It does not let Palyra register for OAuth. If it needs a token, send that in a header.";

interface Login {
  redirect_uri: string;
  state?: string;
  verifier?: string;
  client?: StoredOAuthClientInformation;
  discovery?: OAuthDiscoveryState;
  tokens?: StoredOAuthTokens;
}

/** What is stored for one address. A new login replaces the one in force only once it has succeeded. */
type Logins = { current?: Login; pending?: Login };

/** Sends and refreshes the stored tokens, if there are any. They are read each time: any process may refresh them. */
export function storedLogin(services: Services, url: URL): OAuthClientProvider | undefined {
  const initial = loginsAt(services, url).current;
  if (!initial) return undefined;
  return provider(
    () => loginsAt(services, url).current ?? { redirect_uri: initial.redirect_uri },
    (current) => {
      const logins = loginsAt(services, url);
      if (logins.current) storeMcpLogin(services, url.href, { ...logins, current });
    },
  );
}

/** Registers Palyra with the server, and returns the page on which the user agrees. */
export async function startLogin(services: Services, url: URL, spec: ServerSpec, redirectUri: string): Promise<URL> {
  let pending: Login = { redirect_uri: redirectUri, state: randomUUID() };
  let page: URL | undefined;
  const flow: OAuthClientProvider = {
    ...provider(
      () => pending,
      (login) => (pending = login),
    ),
    redirectToAuthorization: (address) => void (page = address),
  };
  const client = new Client(CLIENT_INFO, { logger: QUIET });
  try {
    // The server's refusal says where to log in. One that lets anybody in has to be asked.
    await client.connect(remoteTransport(url, spec, flow), { timeout: STEP_TIMEOUT_MS });
    await auth(flow, { serverUrl: url, fetchFn: proxiedFetch });
  } catch (error) {
    if (error instanceof RegistrationRejectedError) throw loginFailure(url, NO_REGISTRATION);
    if (!page) throw loginFailure(url, maskSecrets(toFailure(error).message, spec));
  } finally {
    await client.close();
  }
  if (!page) throw loginFailure(url, "It named no page to log in on.");
  storeMcpLogin(services, url.href, { ...loginsAt(services, url), pending });
  return page;
}

/** `answer` is the query with which the browser came back. */
export async function finishLogin(services: Services, url: URL, answer: URLSearchParams): Promise<void> {
  let login = loginsAt(services, url).pending as Login;
  if (!login || answer.get("state") !== login.state) throw loginFailure(url, "The answer is not that to this login.");
  const authorizationCode = answer.get("code");
  if (!authorizationCode) throw loginFailure(url, `It answered: ${answer.get("error") ?? "nothing"}.`);
  const flow = provider(
    () => login,
    (changed) => (login = changed),
  );
  const iss = answer.get("iss") ?? undefined;
  await auth(flow, { serverUrl: url, authorizationCode, iss, fetchFn: proxiedFetch }).catch((error: unknown) => {
    throw loginFailure(url, toFailure(error).message);
  });
  storeMcpLogin(services, url.href, { current: { ...login, state: undefined, verifier: undefined } });
}

function provider(read: () => Login, write: (login: Login) => void): OAuthClientProvider {
  const update = (change: Partial<Login>): void => write({ ...read(), ...change });
  return {
    sdkLogger: QUIET,
    redirectUrl: read().redirect_uri,
    clientMetadata: {
      client_name: CLIENT_INFO.title,
      redirect_uris: [read().redirect_uri],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => read().state ?? "",
    clientInformation: () => read().client,
    saveClientInformation: (client) => update({ client }),
    discoveryState: () => read().discovery,
    saveDiscoveryState: (discovery) => update({ discovery }),
    tokens: () => read().tokens,
    saveTokens: (tokens) => update({ tokens }),
    codeVerifier: () => read().verifier ?? "",
    saveCodeVerifier: (verifier) => update({ verifier }),
    // Outside `mcp login` nobody is there to agree, so the request fails as unauthorised.
    redirectToAuthorization: () => {},
  };
}

function loginsAt({ paths }: Services, url: URL): Logins {
  return storedMcpLogin(paths.stateRoot, url.href) ?? {};
}

function loginFailure(url: URL, cause: string): PalyraError {
  return new PalyraError("auth", `Could not log in to ${url.host}. ${startOf(cause, 400)}`);
}
