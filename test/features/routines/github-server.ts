import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { afterTest } from "../../support/cleanup.ts";
import { demand } from "../../support/model-server/rejection.ts";
import { git } from "./home.ts";

export const TOKEN = "ghp_test0123456789";
export const REPOSITORY = "Codertocat/Hello-World";

const optional = (shape) => z.strictObject(shape).partial();
const paged = (shape) => optional({ per_page: z.coerce.number().max(100), page: z.coerce.number().min(1), ...shape });
const nothing = z.strictObject({});
const title = z.string().trim().min(1).max(256);
const body = z.string().max(65_536);
const sorted = {
  state: z.enum(["open", "closed", "all"]),
  sort: z.enum(["created", "updated"]),
  direction: z.enum(["asc", "desc"]),
};

/**
 * One repository of GitHub's REST API on loopback, over the bare repository `origin`. Its routes and fields are those of
 * GitHub's OpenAPI description. Whatever else is sent gets the real API's refusal, and fails the test.
 *
 * `data` holds the lists, the oldest first. `writes` records what is no GET. `intercept(pattern, handler)` answers the
 * next request whose "METHOD /path" matches: `handler` gives a status, or never returns.
 */
export async function githubServer(origin) {
  const data = {
    activity: [],
    pulls: [],
    issues: [],
    events: [],
    comments: [],
    runs: [],
    deployments: [],
    statuses: [],
  };
  const writes = [];
  const rejections = [];
  const interceptors = [];
  const routes = routesOver(data, origin);

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const { method, headers } = request;
    demand(headers["user-agent"] === "Palyra", "Please make sure your request has a User-Agent header", 403);
    demand(headers.authorization === `Bearer ${TOKEN}`, "Bad credentials", 401);
    demand(headers["x-github-api-version"] === "2022-11-28", "Unsupported API version", 400);
    const line = `${method} ${pathname.replace(`/api/v3/repos/${REPOSITORY}`, "")}`.trim();
    const [pattern, schema, handler] = routes.find(([one]) => one.test(line)) ?? [];
    demand(pattern, `Not Found: ${line}`, 404);
    const given = method === "GET" ? Object.fromEntries(searchParams) : JSON.parse(await text(request));
    const { data: input, error } = schema.safeParse(given);
    demand(!error, `Validation Failed: ${line} ${error?.message}`, 422);
    if (method !== "GET") writes.push({ line, ...input });
    const index = interceptors.findIndex((one) => one.pattern.test(line));
    if (index !== -1) return [await interceptors.splice(index, 1)[0].handler(), { message: "Scripted failure" }];
    return handler(input, ...pattern.exec(line).slice(1));
  }

  async function respond(request, response) {
    const [status, value, headers] = await answer(request).catch((error) => {
      rejections.push(error.message);
      return [error.status ?? 400, { message: error.message }];
    });
    const json = JSON.stringify(value, (_, one) => (typeof one === "bigint" ? `BIG${one}` : one));
    response
      .writeHead(status, { "content-type": "application/json", ...headers })
      .end(json?.replace(/"BIG(\d+)"/g, "$1"));
  }

  const server = createServer((request, response) => void respond(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => {
    server.close();
    server.closeAllConnections();
    assert.deepEqual(rejections, []);
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    data,
    writes,
    intercept: (pattern, handler) => void interceptors.push({ pattern, handler }),
  };
}

function routesOver(data, origin) {
  const headOf = (branch) => git(origin, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`);
  const numbered = (number) => [...data.issues, ...data.pulls].find((one) => one.number === Number(number));
  const found = (value) => (value ? [200, value] : [404, { message: "Not Found" }]);
  const inState = (items, { state = "open" }) => items.filter((one) => state === "all" || one.state === state);
  const asIssues = () => [...data.issues, ...data.pulls.map((pull) => ({ ...pull, pull_request: {} }))];

  function add(list, kind, fields) {
    const number = 100 + data.issues.length + data.pulls.length;
    list.push({ number, state: "open", html_url: `https://github.example/${kind}/${number}`, ...fields });
    return [201, list.at(-1)];
  }

  function openPull({ head, base, ...fields }) {
    demand(headOf(head) && headOf(base) && headOf(head) !== headOf(base), "Validation Failed: head or base", 422);
    return add(data.pulls, "pull", { ...fields, head: { ref: head, sha: headOf(head) }, base: { ref: base } });
  }

  function merge({ sha }, number) {
    const pull = numbered(number);
    demand(pull?.state === "open", "Pull Request is not mergeable", 405);
    if (sha && sha !== pull.head.sha) return [409, { message: "Head branch was modified" }];
    pull.state = "closed";
    return [200, { merged: true }];
  }

  function commit(_, sha) {
    const isKnown = git(origin, "rev-list", "--all").includes(sha);
    return found(isKnown && { sha, message: git(origin, "log", "-1", "--format=%B", sha) });
  }

  function runs({ status, ...query }) {
    const listed = data.runs.filter((run) => !status || run.status === status);
    return [200, { total_count: listed.length, workflow_runs: page(listed, query)[1] }];
  }

  /** It pages by a cursor, which only the header link gives. */
  function activity({ per_page = 30, after }) {
    const number = after === undefined ? 1 : Number(atob(after));
    const [status, items] = page(data.activity, { per_page, page: number });
    const next = `https://github.example/activity?per_page=${per_page}&after=${encodeURIComponent(btoa(number + 1))}`;
    return [status, items, number * per_page < data.activity.length && { link: `<${next}>; rel="next"` }];
  }

  function comment(_, number) {
    demand(numbered(number), "Not Found", 404);
    return [201, { html_url: `https://github.example/issues/${number}#comment` }];
  }

  const Issue = z.strictObject({ title, body, labels: z.array(z.string()).optional() });
  const Pull = z.strictObject({ title, body, head: z.string(), base: z.string(), draft: z.boolean().optional() });
  const Merge = optional({
    sha: z.string(),
    merge_method: z.enum(["merge", "squash", "rebase"]),
    commit_message: body,
  });
  const Dispatch = z.strictObject({ ref: z.string(), inputs: z.record(z.string(), z.string()).optional() });
  const statusesOf = (id) => data.statuses.filter(({ deployment_id }) => deployment_id === Number(id));
  return [
    [/^GET$/, nothing, () => [200, { full_name: REPOSITORY, default_branch: "main" }]],
    [/^GET \/activity$/, optional({ per_page: z.coerce.number().max(100), after: z.string() }), activity],
    [/^GET \/git\/commits\/(\w{40})$/, nothing, commit],
    [/^GET \/pulls$/, paged(sorted), (query) => page(inState(data.pulls, query), query, query.sort ? "asc" : "desc")],
    [/^GET \/pulls\/(\d+)$/, nothing, (_, number) => found(numbered(number))],
    [/^GET \/issues$/, paged(sorted), (query) => page(inState(asIssues(), query), query)],
    [/^GET \/issues\/(\d+)$/, nothing, (_, number) => found(asIssues().find((one) => one.number === Number(number)))],
    [/^GET \/issues\/events$/, paged(), (query) => page(data.events, query)],
    [/^GET \/issues\/comments$/, paged(sorted), (query) => page(data.comments, query, "asc")],
    [/^GET \/actions\/runs$/, paged({ status: z.enum(["completed", "in_progress"]) }), runs],
    [/^GET \/deployments$/, paged(), (query) => page(data.deployments, query)],
    [/^GET \/deployments\/(\d+)\/statuses$/, paged(), (query, id) => page(statusesOf(id), query)],
    [/^POST \/issues$/, Issue, (fields) => add(data.issues, "issues", fields)],
    [/^POST \/issues\/(\d+)\/comments$/, z.strictObject({ body }), comment],
    [/^POST \/pulls$/, Pull, openPull],
    [/^PUT \/pulls\/(\d+)\/merge$/, Merge, merge],
    [/^POST \/actions\/workflows\/rollback\.yml\/dispatches$/, Dispatch, () => [204]],
  ];
}

function page(items, { sort = "created", direction, per_page = 30, page: number = 1 }, usualDirection = "desc") {
  const timeOf = (item) => Date.parse(item[`${sort}_at`] ?? item.timestamp);
  const ordered = items.toSorted((a, b) => timeOf(a) - timeOf(b));
  if ((direction ?? usualDirection) === "desc") ordered.reverse();
  return [200, ordered.slice((number - 1) * per_page, number * per_page)];
}
