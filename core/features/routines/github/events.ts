import * as z from "zod";
import { validate } from "../../../base/errors.ts";
import type { GithubSubject, TriggerEvent } from "../../../schema/trigger.ts";
import { originIn } from "./marks.ts";

const text = z.string().nullish();
const Repository = z.object({ full_name: z.string() });
const Labels = z.array(z.object({ name: z.string() })).default([]);
const User = z.object({ login: z.string() }).nullish();
const Written = z.object({ body: text, user: User, author_association: text });
const Topic = Written.extend({
  number: z.int(),
  title: z.string().default(""),
  labels: Labels,
});
const PullRequest = Topic.extend({
  merged: z.boolean().nullish(),
  base: z.object({ ref: z.string() }),
  head: z.object({ ref: z.string(), sha: z.string(), repo: Repository.nullish() }),
});
const Common = z.object({ action: text, repository: Repository, sender: User });

type Reading = Omit<TriggerEvent, "github" | "payload"> & { subject?: Omit<GithubSubject, "repository"> };
type Reader = (payload: unknown, common: z.infer<typeof Common>) => Reading | undefined;

const READERS = new Map<string, Reader>([
  ["push", readPush],
  ["pull_request", readPullRequest],
  ["issues", readIssue],
  ["issue_comment", readComment],
  ["pull_request_review_comment", readComment],
  ["workflow_run", readWorkflowRun],
  ["deployment_status", readDeployment],
]);

/** `name` is GitHub's own for the event. Undefined for one that no trigger takes, such as a ping. */
export function githubEvent(name: string, payload: unknown): TriggerEvent | undefined {
  const read = READERS.get(name);
  const common = read && checked(Common, payload);
  const reading = common && read(payload, common);
  if (!reading) return undefined;
  const { subject, facets, ...event } = reading;
  const repository = common.repository.full_name;
  return {
    ...event,
    facets: {
      repositories: [repository],
      authors: present(common.sender?.login),
      actions: present(common.action),
      ...facets,
    },
    github: { repository, ...subject },
    payload: withoutLinks(payload),
  };
}

function readPush(payload: unknown): Reading | undefined {
  const shape = { ref: z.string(), after: z.string(), head_commit: z.object({ message: z.string() }).nullish() };
  const { ref, after, head_commit } = checked(z.object(shape), payload);
  if (/^0+$/.test(after)) return undefined;
  const [, kind, name = ref] = /^refs\/(heads|tags)\/(.+)/.exec(ref) ?? [];
  const isTag = kind === "tags";
  return {
    type: "github.push",
    reason: `A push to ${name}`,
    facets: { [isTag ? "tags" : "branches"]: [name] },
    subject: { commit: after, branch: isTag ? undefined : name },
    origin: originIn(ref, head_commit?.message),
  };
}

function readPullRequest(payload: unknown, { action, repository }: z.infer<typeof Common>): Reading {
  const { pull_request: pull } = checked(z.object({ pull_request: PullRequest }), payload);
  const isMerge = action === "closed" && pull.merged;
  return {
    type: "github.pull_request",
    reason: `Pull request #${pull.number} ${isMerge ? "merged" : action}: ${pull.title}`,
    facets: { ...topicFacets(pull), branches: [pull.base.ref], actions: present(action, isMerge ? "merged" : null) },
    writer: { login: pull.user?.login, of: `#${pull.number}` },
    subject: subjectOf(pull, repository.full_name),
    origin: originIn(pull.head.ref),
  };
}

function readIssue(payload: unknown, { action }: z.infer<typeof Common>): Reading {
  const { issue } = checked(z.object({ issue: Topic }), payload);
  return {
    type: "github.issue",
    reason: `Issue #${issue.number} ${action}: ${issue.title}`,
    facets: topicFacets(issue),
    writer: { login: issue.user?.login, of: `#${issue.number}` },
    subject: { number: issue.number },
    origin: originIn(issue.body),
  };
}

function readComment(payload: unknown, { action, repository }: z.infer<typeof Common>): Reading | undefined {
  const shape = {
    comment: Written,
    issue: z.object({ number: z.int(), pull_request: z.unknown().optional() }).optional(),
    pull_request: PullRequest.optional(),
  };
  const { comment, issue, pull_request: pull } = checked(z.object(shape), payload);
  if (action === "deleted") return undefined;
  const number = (issue ?? pull)?.number;
  return {
    type: "github.comment",
    reason: `A comment on #${number}: ${comment.body}`,
    facets: { bodies: present(comment.body), associations: present(comment.author_association) },
    writer: { login: comment.user?.login, of: `a comment on #${number}` },
    subject: pull
      ? subjectOf(pull, repository.full_name)
      : { number: issue?.number, is_pull_request: issue?.pull_request !== undefined },
    origin: originIn(comment.body),
  };
}

function readWorkflowRun(payload: unknown, { action, repository }: z.infer<typeof Common>): Reading | undefined {
  const Run = z.object({
    name: text,
    path: text,
    conclusion: text,
    head_branch: text,
    head_sha: z.string(),
    head_repository: Repository.extend({ id: z.unknown() }).nullish(),
    head_commit: z.object({ message: z.string() }).nullish(),
    pull_requests: z
      .array(z.object({ number: z.int(), base: z.object({ repo: z.object({ id: z.unknown() }) }) }).nullable())
      .nullish(),
  });
  const { workflow_run: run } = checked(z.object({ workflow_run: Run }), payload);
  if (action !== "completed") return undefined;
  // A fork's branch may be named main too.
  const isOwn = run.head_repository?.full_name === repository.full_name;
  // The list also has the pull requests that forks opened, for themselves, from this branch.
  const pull = run.pull_requests?.find((one) => one?.base.repo.id === run.head_repository?.id);
  const number = isOwn ? pull?.number : undefined;
  const branch = (isOwn && run.head_branch) || undefined;
  return {
    type: "github.workflow_run",
    reason: `The workflow ${run.name} on ${run.head_branch}: ${run.conclusion}`,
    facets: {
      workflows: present(run.name, run.path?.split("/").at(-1)),
      branches: present(branch),
      conclusions: present(run.conclusion),
    },
    subject: {
      number,
      is_pull_request: number !== undefined,
      head: run.head_sha,
      branch,
      commit: isOwn ? run.head_sha : undefined,
    },
    origin: originIn(run.head_branch, run.head_commit?.message),
  };
}

function readDeployment(payload: unknown): Reading {
  const shape = {
    deployment: z.object({ environment: z.string(), sha: z.string() }),
    deployment_status: z.object({ state: z.string() }),
  };
  const { deployment, deployment_status: status } = checked(z.object(shape), payload);
  return {
    type: "github.deployment",
    reason: `Deployment to ${deployment.environment}: ${status.state}`,
    facets: { environments: [deployment.environment], statuses: [status.state] },
    subject: { commit: deployment.sha },
  };
}

function subjectOf({ number, head }: z.infer<typeof PullRequest>, repository: string): Reading["subject"] {
  const isOwn = head.repo?.full_name === repository;
  return { number, is_pull_request: true, head: head.sha, ...(isOwn && { commit: head.sha, branch: head.ref }) };
}

function topicFacets({ labels, author_association }: z.infer<typeof Topic>): Record<string, string[]> {
  return { labels: labels.map(({ name }) => name), associations: present(author_association) };
}

function present(...values: (string | null | undefined)[]): string[] {
  return values.filter((value) => typeof value === "string");
}

function checked<Schema extends z.ZodType>(schema: Schema, payload: unknown): z.output<Schema> {
  return validate(schema, payload, "GitHub's payload");
}

/** The API's own addresses are most of a payload, and of no use to a model. */
function withoutLinks(payload: unknown): unknown {
  const isNoise = (key: string): boolean =>
    key !== "html_url" && /(^|_)url$|^_links$|^node_id$|^gravatar_id$/.test(key);
  // Octokit reads a very large id as a bigint, which JSON cannot write.
  const plain = (value: unknown): unknown => (typeof value === "bigint" ? String(value) : value);
  return JSON.parse(JSON.stringify(payload, (key, value: unknown) => (isNoise(key) ? undefined : plain(value))));
}
