import { request } from "@octokit/request";
import { type ErrorKind, PalyraError, toFailure } from "../../../base/errors.ts";
import { proxiedFetch } from "../../../base/http/proxied-fetch.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { type GitContext, originOf } from "../../../services/workspace/clones/git.ts";
import type { Routine } from "../routine.ts";
import { secretNamed } from "../secrets.ts";

const TIMEOUT_MS = 30_000;
/** As a URL, or in scp's form. */
const REMOTE = /^(?:\w+:\/\/)?(?:[^/]*@)?([\w.-]+)(?::\d+)?[:/]\/?([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/;
const KINDS: Record<number, ErrorKind> = { 401: "auth", 403: "denied", 404: "not_found" };

export interface GithubContext extends GitContext {
  routine: Routine;
}

/** One repository's part of the REST API. */
export interface Repository {
  /** `owner/name`. */
  name: string;
  token: string;
  /** `path` follows the repository's own. Nothing is ever sent twice. */
  call<Result>(method: string, path: string, parameters?: Record<string, unknown>): Promise<Result>;
  /** One page of a list that pages by a cursor. `after` is the next page's cursor, if there is one. */
  page<Item>(path: string, parameters: Record<string, unknown>): Promise<{ items: Item[]; after?: string }>;
}

/** The routine's own, whichever an event names. */
export async function openRepository(context: GithubContext): Promise<Repository> {
  const { services, routine } = context;
  const { api_url, token_secret } = services.settings().routines.github;
  const name = routine.repository ?? nameIn(await remoteOf(context), siteOf(api_url).hostname);
  const token = secretNamed(services, token_secret);
  const headers = { authorization: `Bearer ${token}`, "user-agent": "Palyra", "x-github-api-version": "2022-11-28" };
  const send = request.defaults({ baseUrl: api_url.replace(/\/+$/, ""), headers });

  async function respond(method: string, path: string, parameters?: Record<string, unknown>): ReturnType<typeof send> {
    const signal = AbortSignal.any([context.signal, timeoutSignal(TIMEOUT_MS)]);
    const route = `${method} /repos/${name}${path}`;
    try {
      return await send(route, { ...parameters, request: { fetch: proxiedFetch, signal } });
    } catch (error) {
      // After no answer, or a server's fault, the request may still have had its effect.
      const { status = 500 } = (error as { response?: { status: number } }).response ?? {};
      const kind = status >= 500 ? "connectivity" : (KINDS[status] ?? "precondition");
      throw new PalyraError(kind, `GitHub, on ${route}: ${toFailure(error).message.replace(/\.?$/, ".")}`);
    }
  }

  return {
    name,
    token,
    call: async (method, path, parameters) => (await respond(method, path, parameters)).data,
    async page(path, parameters) {
      const { data, headers } = await respond("GET", path, parameters);
      const [, next] = /<([^>]+)>; *rel="next"/.exec(headers.link ?? "") ?? [];
      return { items: data, after: (next && new URL(next).searchParams.get("after")) || undefined };
    },
  };
}

/** Where the repositories of that API are. */
export function siteOf(apiUrl: string): URL {
  return new URL(apiUrl.replace(/:\/\/api\./i, "://"));
}

/** The same name on another host is somebody else's repository. */
function nameIn(remote: string, site: string): string {
  const [, host = "", name] = REMOTE.exec(remote) ?? [];
  if (name && [site, `ssh.${site}`, `www.${site}`].includes(host.toLowerCase())) return name;
  throw new PalyraError(
    "precondition",
    `The remote origin is no repository on ${site}. Give the routine --repository.`,
  );
}

export async function remoteOf(context: GithubContext): Promise<string> {
  const { workspace } = context.routine;
  const origin = await originOf(context, workspace);
  if (origin) return origin;
  throw new PalyraError(
    "precondition",
    `${workspace} has no remote named origin, so its GitHub repository is not known.`,
  );
}
