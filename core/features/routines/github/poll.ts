import { toFailure } from "../../../base/errors.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { type GithubContext, openRepository, type Repository } from "./api.ts";
import { githubEvent } from "./events.ts";

/** Lists lag, and clocks differ, so each poll looks back a little. Dedupe keys drop what it sees twice. */
const OVERLAP_MS = 10 * 60_000;
/** A workflow run or a deployment is listed by when it began, and may end this much later. */
const LONGEST_JOB_MS = 24 * 3_600_000;
const PAGE = 100;

interface Position {
  /** Nothing before this is news. */
  since: number;
  /** Of the open pull requests, by number. A list does not say when one's head has moved. */
  heads?: Record<string, string>;
}

/** A fact from a list, in the shape that its webhook has. */
interface Found {
  name: string;
  key: string;
  at: string;
  payload: object;
}

interface Item {
  id: number;
  created_at: string;
  updated_at: string;
  user?: object | null;
  actor?: object | null;
}

type Source = (repository: Repository, position: Position) => Promise<Found[]>;

const SOURCES: Record<string, Source> = {
  "github.push": pushes,
  "github.pull_request": pullRequests,
  "github.issue": issues,
  "github.comment": comments,
  "github.workflow_run": workflowRuns,
  "github.deployment": deployments,
};

export function startOfPolling(time: string): string {
  // GitHub's times have whole seconds.
  return JSON.stringify({ since: Math.floor(Date.parse(time) / 1000) * 1000 } satisfies Position);
}

/** Reads the lists themselves: the API of events can be hours behind, and has no workflow runs. */
export async function pollGithub(
  context: GithubContext,
  type: string,
  state: string,
): Promise<{ events: TriggerEvent[]; state: string }> {
  const position = JSON.parse(state) as Position;
  const startedAt = context.services.clock.now();
  const repository = await openRepository(context);
  const { full_name } = await repository.call<{ full_name: string }>("GET", "");
  const found = (await SOURCES[type]?.(repository, position)) ?? [];
  const events = found
    .filter(({ at }) => Date.parse(at) >= position.since)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .flatMap(({ name, key, payload }) => {
      const event = githubEvent(name, { ...payload, repository: { full_name } });
      return event ? { ...event, dedupe_key: `github ${name} ${key}` } : [];
    });
  return { events, state: JSON.stringify({ ...position, since: Math.max(position.since, startedAt - OVERLAP_MS) }) };
}

async function pushes(repository: Repository, { since }: Position): Promise<Found[]> {
  type Activity = Item & { ref: string; before: string; after: string; timestamp: string };
  const listed: Activity[] = [];
  let cursor: string | undefined;
  do {
    const page = await repository.page<Activity>("/activity", { per_page: PAGE, after: cursor });
    const recent = page.items.filter(({ timestamp }) => Date.parse(timestamp) >= since);
    listed.push(...recent);
    cursor = recent.length === page.items.length ? page.after : undefined;
  } while (cursor);
  const found: Found[] = [];
  for (const { id, ref, before, after, timestamp, actor } of listed.toReversed()) {
    if (/^0+$/.test(after)) continue;
    const payload = { ref, before, after, head_commit: await commitOf(repository, after), sender: actor };
    found.push({ name: "push", key: String(id), at: timestamp, payload });
  }
  return found;
}

/** Its message tells a routine's own push from another. One that is gone must not hold up the news for ever. */
async function commitOf(repository: Repository, sha: string): Promise<object | null> {
  try {
    const { message, author } = await repository.call<{ message: string; author: object }>(
      "GET",
      `/git/commits/${sha}`,
    );
    return { id: sha, message, author };
  } catch (error) {
    if (toFailure(error).kind === "not_found") return null;
    throw error;
  }
}

async function pullRequests(repository: Repository, position: Position): Promise<Found[]> {
  type Pull = Item & { number: number; closed_at: string | null; merged_at: string | null; head: { sha: string } };
  const known = position.heads ?? {};
  const open = position.heads ? [] : await listSince<Pull>(repository, "/pulls", { state: "open" }, 0);
  const query = { state: "all", sort: "updated", direction: "desc" };
  const updated = await listSince<Pull>(repository, "/pulls", query, position.since, "updated_at");
  const found = updated.flatMap((pull) => {
    const { number, head, closed_at } = pull;
    const happened = (action: string, at: string, mark = at): Found => ({
      name: "pull_request",
      key: `${number} ${action} ${mark}`,
      at,
      payload: { action, pull_request: { ...pull, merged: pull.merged_at !== null }, sender: pull.user },
    });
    const hasMoved = (known[number] ?? head.sha) !== head.sha;
    return [
      happened("opened", pull.created_at),
      ...(hasMoved ? [happened("synchronize", pull.updated_at, head.sha)] : []),
      ...(closed_at ? [happened("closed", closed_at)] : []),
    ];
  });
  position.heads = { ...known };
  for (const { number, head, closed_at } of [...open, ...updated]) {
    if (closed_at) delete position.heads[number];
    else position.heads[number] = head.sha;
  }
  return found;
}

async function issues(repository: Repository, { since }: Position): Promise<Found[]> {
  type Issue = Item & { pull_request?: object };
  type Change = Item & { event: string; label?: object; issue?: Issue | null };
  const opened = await listSince<Issue>(
    repository,
    "/issues",
    { state: "all", sort: "created", direction: "desc" },
    since,
  );
  const changes = await listSince<Change>(repository, "/issues/events", {}, since);
  return [
    ...opened.map((issue) => ({ id: issue.id, at: issue.created_at, action: "opened", issue, sender: issue.user })),
    ...changes
      .filter(({ event }) => ["closed", "reopened", "labeled", "unlabeled", "assigned"].includes(event))
      .map(({ id, created_at, event, issue, actor, label }) => ({
        id,
        at: created_at,
        action: event,
        issue,
        label,
        sender: actor,
      })),
  ]
    .filter(({ issue }) => issue && !issue.pull_request)
    .map(({ id, at, ...payload }) => ({ name: "issues", key: `${payload.action} ${id}`, at, payload }));
}

async function comments(repository: Repository, { since }: Position): Promise<Found[]> {
  type Comment = Item & { issue_url: string };
  const listed = await listSince<Comment>(
    repository,
    "/issues/comments",
    { sort: "created", direction: "desc" },
    since,
  );
  const found: Found[] = [];
  for (const comment of listed) {
    const issue = await repository.call<object>("GET", `/issues/${Number(comment.issue_url.split("/").at(-1))}`);
    const payload = { action: "created", comment, issue, sender: comment.user };
    found.push({ name: "issue_comment", key: String(comment.id), at: comment.created_at, payload });
  }
  return found;
}

async function workflowRuns(repository: Repository, { since }: Position): Promise<Found[]> {
  type Run = Item & { run_attempt?: number };
  const listed = await listSince<Run>(repository, "/actions/runs", { status: "completed" }, since - LONGEST_JOB_MS);
  return listed.map((run) => ({
    name: "workflow_run",
    key: `${run.id} ${run.run_attempt}`,
    at: run.updated_at,
    payload: { action: "completed", workflow_run: run, sender: run.actor },
  }));
}

async function deployments(repository: Repository, { since }: Position): Promise<Found[]> {
  const listed = await listSince<Item>(repository, "/deployments", {}, since - LONGEST_JOB_MS);
  const found: Found[] = [];
  for (const deployment of listed.filter(({ updated_at }) => Date.parse(updated_at) >= since)) {
    const path = `/deployments/${deployment.id}/statuses`;
    for (const status of await listSince<Item & { creator: object | null }>(repository, path, {}, since)) {
      const payload = { action: "created", deployment, deployment_status: status, sender: status.creator };
      found.push({ name: "deployment_status", key: String(status.id), at: status.created_at, payload });
    }
  }
  return found;
}

/** For a list that has the latest first. Returns the earliest first, an order that times in whole seconds would lose. */
async function listSince<Listed extends Item>(
  repository: Repository,
  path: string,
  query: object,
  since: number,
  order: "created_at" | "updated_at" = "created_at",
): Promise<Listed[]> {
  const listed: Listed[] = [];
  for (let page = 1; ; page++) {
    const answer = await repository.call<Listed[] | { workflow_runs: Listed[] }>("GET", path, {
      ...query,
      per_page: PAGE,
      page,
    });
    const recent = (Array.isArray(answer) ? answer : answer.workflow_runs).filter(
      (item) => Date.parse(item[order]) >= since,
    );
    listed.push(...recent);
    if (recent.length < PAGE) break;
  }
  return listed.reverse();
}
