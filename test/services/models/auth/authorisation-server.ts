import { once } from "node:events";
import { createServer } from "node:http";
import { mock } from "node:test";
import { afterTest } from "../../../support/cleanup.ts";

/**
 * A real OpenID provider on loopback, with one public client, `palyra`. It demands PKCE, rotates refresh tokens, and
 * ends the whole login when one is used twice. `before(path)` is awaited ahead of each request, and may give a status.
 */
export async function authorisationServer() {
  // It warns of each default that is fit only for development.
  const muted = [mock.method(console, "warn", () => {}), mock.method(console, "info", () => {})];
  afterTest(() => muted.forEach((method) => method.mock.restore()));
  const { default: Provider } = await import("oidc-provider");
  const http = createServer();
  await once(http.listen(0, "127.0.0.1"), "listening");
  afterTest(() => http.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${http.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: "palyra",
        application_type: "native",
        token_endpoint_auth_method: "none",
        redirect_uris: ["http://127.0.0.1/callback"],
        grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
      },
    ],
    features: { deviceFlow: { enabled: true }, revocation: { enabled: true } },
    rotateRefreshToken: true,
  });
  const server = {
    issuer,
    /** The `grant_type` of each request for a token that was granted. */
    grants: [],
    before: async (_path) => {},
    isValid: async (token) => Boolean(await provider.AccessToken.find(token)),
    expire: async (token) => (await provider.AccessToken.find(token)).destroy(),
    endLogin: async (token) => provider.RefreshToken.revokeByGrantId((await provider.AccessToken.find(token)).grantId),
  };
  provider.on("grant.success", (context) => server.grants.push(context.oidc.params.grant_type));
  provider.use(async (context, next) => {
    const status = await server.before(context.path);
    if (status) context.status = status;
    else await next();
    // Left out, it means five seconds between polls.
    if (context.path === "/device/auth") context.body.interval = 0.1;
  });
  const handle = provider.callback();
  http.on("request", (request, response) => void handle(request, response));
  return server;
}

/** Does what a user does in a browser: follows the pages, and submits each one's form or else its Cancel link. */
export async function visit(start, { agree = true } = {}) {
  const cookies = new Map();
  for (let [url, body] = [start, undefined]; ;) {
    const cookie = [...cookies.values()].join("; ");
    const response = await fetch(url, { method: body ? "POST" : "GET", body, redirect: "manual", headers: { cookie } });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    const page = await response.text();
    const next = response.headers.get("location") ?? (agree ? undefined : /href="([^"]+abort)"/.exec(page)?.[1]);
    const action = /<form[^>]* action="([^"]+)"/.exec(page)?.[1];
    if (!next && !action) return page;
    const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map((match) => match.slice(1));
    url = new URL(next ?? action, url);
    body = next ? undefined : new URLSearchParams([...hidden, ["login", "user"], ["password", "any"]]);
  }
}
