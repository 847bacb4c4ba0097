import { buffer } from "node:stream/consumers";
import * as openid from "openid-client";
import { errorCode, PalyraError, toFailure } from "../../../base/errors.ts";
import { sendRequest } from "../../../base/http/request.ts";
import {
  editProfile,
  type OAuthLogin,
  type PendingLogin,
  storedProfiles,
} from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { isPrivateRoute, type OAuthClient } from "../../../schema/settings/auth.ts";
import { ModelError } from "../model-error.ts";
import { withProfileLock } from "./lock.ts";
import type { OAuthProfile } from "./oauth-token.ts";
import { clientName } from "./profiles.ts";

const TIMEOUT_SECONDS = 20;
/** A token is refreshed this long before its end or, if it is short-lived, in its last quarter. */
const EARLY_MS = 60_000;
const DETAIL_LENGTH = 300;

/** Where the user agrees, and for a device login the code to enter there. */
export interface Invitation {
  url: string;
  user_code: string | null;
}

/** With `redirectUri`, an authorisation code with PKCE. Without, a device code. */
export function startLogin(services: Services, profile: OAuthProfile, redirectUri?: string): Promise<Invitation> {
  return withServer(services, profile, async (server) => {
    const { oauth, id } = profile;
    const { pending, ...invitation } = await (redirectUri
      ? inviteBrowser(server, oauth, redirectUri)
      : inviteDevice(server, oauth));
    const client = clientName(oauth);
    // The login in force stays until the new one has succeeded.
    editProfile(services, id, (secrets) => ({ ...(secrets.client === client && secrets), client, pending }));
    return invitation;
  });
}

/** `query` is what the browser came back with. For a device code, waits until the user has agreed. */
export function finishLogin(services: Services, profile: OAuthProfile, query = ""): Promise<void> {
  const { id, oauth } = profile;
  const { pending, client } = storedProfiles(services.paths.stateRoot).get(id) ?? {};
  if (!pending || client !== clientName(oauth)) throw new PalyraError("auth", `No login to ${id} has been started.`);
  return withServer(services, profile, async (server) => {
    const tokens = await ("device_code" in pending
      ? openid.pollDeviceAuthorizationGrant(server, pending, audience(oauth))
      : openid.authorizationCodeGrant(
          server,
          new URL(`${pending.redirect_uri}?${query}`),
          { pkceCodeVerifier: pending.verifier, expectedState: pending.state },
          audience(oauth),
        ));
    const login = toLogin(services, tokens);
    await withProfileLock(services, id, async () =>
      editProfile(services, id, (secrets) => ({ ...secrets, client, login, pending: undefined })),
    );
  });
}

/** Undefined if the server has ended the login. */
export function refreshLogin(
  services: Services,
  profile: OAuthProfile,
  refreshToken: string,
): Promise<OAuthLogin | undefined> {
  return withServer(services, profile, async (server) => {
    try {
      const tokens = await openid.refreshTokenGrant(server, refreshToken, audience(profile.oauth));
      return { ...toLogin(services, tokens), refresh_token: tokens.refresh_token ?? refreshToken };
    } catch (error) {
      if (error instanceof openid.ResponseBodyError && error.error === "invalid_grant") return undefined;
      throw error;
    }
  });
}

/** Whether the server has confirmed that the login is ended. */
export function revokeLogin(services: Services, profile: OAuthProfile, login: OAuthLogin): Promise<boolean> {
  const token = login.refresh_token ?? login.access_token;
  return withServer(services, profile, (server) => openid.tokenRevocation(server, token)).then(
    () => true,
    () => false,
  );
}

async function inviteBrowser(
  server: openid.Configuration,
  oauth: OAuthClient,
  redirect_uri: string,
): Promise<Invitation & { pending: PendingLogin }> {
  if (!server.serverMetadata().authorization_endpoint) {
    throw new PalyraError("unsupported", "This server has no login page. Add --device.");
  }
  const pending = { redirect_uri, verifier: openid.randomPKCECodeVerifier(), state: openid.randomState() };
  const page = openid.buildAuthorizationUrl(server, {
    ...wishes(oauth),
    // OpenID Connect grants a refresh token only with this.
    ...(oauth.scope?.split(" ").includes("offline_access") && { prompt: "consent" }),
    redirect_uri,
    state: pending.state,
    code_challenge: await openid.calculatePKCECodeChallenge(pending.verifier),
    code_challenge_method: "S256",
  });
  return { url: page.href, user_code: null, pending };
}

async function inviteDevice(
  server: openid.Configuration,
  oauth: OAuthClient,
): Promise<Invitation & { pending: PendingLogin }> {
  if (!server.serverMetadata().device_authorization_endpoint) {
    throw new PalyraError("unsupported", "This server gives no device codes. Leave out --device.");
  }
  const answer = await openid.initiateDeviceAuthorization(server, wishes(oauth));
  const { device_code, user_code, verification_uri, expires_in, interval } = answer;
  const pending = { device_code, user_code, verification_uri, expires_in, interval };
  return { url: answer.verification_uri_complete ?? verification_uri, user_code, pending };
}

function wishes(oauth: OAuthClient): Record<string, string> {
  return { ...(oauth.scope && { scope: oauth.scope }), ...audience(oauth) };
}

function audience({ resource }: OAuthClient): Record<string, string> {
  return resource ? { resource } : {};
}

function toLogin({ clock }: Services, tokens: openid.TokenEndpointResponse): OAuthLogin {
  const { access_token, refresh_token, expires_in } = tokens;
  if (expires_in === undefined) return { access_token, refresh_token };
  const lifeMs = expires_in * 1000;
  const expires_at = clock.now() + lifeMs;
  return { access_token, refresh_token, expires_at, refresh_at: expires_at - Math.min(EARLY_MS, lifeMs / 4) };
}

async function withServer<Result>(
  { paths }: Services,
  { id, oauth }: OAuthProfile,
  work: (server: openid.Configuration) => Promise<Result>,
): Promise<Result> {
  const { client, client_secret } = storedProfiles(paths.stateRoot).get(id) ?? {};
  try {
    return await work(await connect(oauth, client === clientName(oauth) ? client_secret : undefined));
  } catch (error) {
    throw explained(id, error);
  }
}

async function connect(oauth: OAuthClient, secret: string | undefined): Promise<openid.Configuration> {
  const { client_id, issuer = "", token_url } = oauth;
  // Plain http is left to oauthFetch, which allows it on loopback alone.
  const options = { timeout: TIMEOUT_SECONDS, execute: [openid.allowInsecureRequests] };
  if (!token_url) {
    const discover = (algorithm: "oidc" | "oauth2"): Promise<openid.Configuration> =>
      openid.discovery(new URL(issuer), client_id, secret, undefined, {
        ...options,
        algorithm,
        [openid.customFetch]: oauthFetch,
      });
    return discover("oidc").catch((error: unknown) => {
      if (error instanceof openid.ClientError && error.cause instanceof Response) return discover("oauth2");
      throw error;
    });
  }
  const metadata = {
    issuer: issuer || new URL(token_url).origin,
    token_endpoint: token_url,
    authorization_endpoint: oauth.authorization_url,
    device_authorization_endpoint: oauth.device_url,
  };
  const server = new openid.Configuration(metadata, client_id, secret);
  openid.allowInsecureRequests(server);
  return Object.assign(server, { timeout: TIMEOUT_SECONDS, [openid.customFetch]: oauthFetch });
}

function explained(id: string, error: unknown): PalyraError {
  // The library wraps what oauthFetch throws.
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  if (error instanceof PalyraError) return error;
  if (cause instanceof PalyraError) return cause;
  if (error instanceof openid.ResponseBodyError || error instanceof openid.AuthorizationResponseError) {
    const detail = [error.error, error.error_description].filter(Boolean).join(": ").slice(0, DETAIL_LENGTH);
    return new ModelError("auth", `The authorisation server of ${id} refused.`, { detail });
  }
  if (error instanceof openid.ClientError && /^OAUTH_(TIMEOUT|ABORT)$/.test(error.code ?? "")) {
    return new ModelError("auth", `The code for ${id} ran out before anybody agreed. Try again.`);
  }
  const summary = `The authorisation server of ${id} did not answer as OAuth asks (${toFailure(cause).message}).`;
  return new ModelError("auth", summary, { advice: `Check its addresses: palyra auth profiles show ${id}` });
}

/** Reaches an authorisation server as models are reached, through the user's proxy, which Node's `fetch` ignores. */
async function oauthFetch(
  address: string,
  { method, headers, body, signal }: openid.CustomFetchOptions,
): Promise<Response> {
  const url = new URL(address);
  if (!isPrivateRoute(address)) {
    throw new ModelError("auth", `The authorisation server names ${url.origin}, which is not https.`);
  }
  const payload = await new Response(body).text();
  // A pooled connection may have been closed, and a refresh is not safe to send twice.
  const options = { method, headers: { ...headers, connection: "close" }, signal };
  const [response, answer] = await sendRequest(url, options, payload)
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
}
