import * as z from "zod";
import type { IncomingMessage, Place } from "./chat-platform.ts";
import { Line, listOf, oneOf, variant } from "./variants.ts";

const Patterns = listOf(z.union([Line, z.number(), z.boolean()]).pipe(z.coerce.string()));

/** An event passes if, for each filter, one of its values matches one of the patterns. */
export type Filters = Partial<Record<string, string[]>>;

function filtersOn(...facets: string[]): { filters: z.ZodOptional<z.ZodType<Filters>> } {
  return {
    filters: z.strictObject(Object.fromEntries(facets.map((facet) => [facet, Patterns.optional()]))).optional(),
  };
}

const payloadFilters = {
  filters: z.record(Line, Patterns).optional().describe('Patterns by the path of a field, as in "build.status"'),
};

const Name = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[\w.-]{1,64}$/, "expected one word of up to 64 letters, digits, dots and dashes");

const fromGithub = {
  poll: z.boolean().optional().describe("Ask GitHub for news, where it cannot reach this machine with a webhook"),
};

const BY_INSIDERS = "Unless associations says otherwise, only on one that an owner, member or collaborator wrote.";

const fromChat = filtersOn("channels", "conversations", "senders", "texts", "addressed");
const onMessage = (platform: string): string =>
  `On a message from an allowed user on ${platform}, in the place of a chat run. Unless addressed says otherwise, only on one for the bot.`;

export const TRIGGERS = [
  variant("cron", "On a schedule: a cron expression, English such as “every weekday at 9”, or one time.", {
    expression: z.string().trim().min(1).max(200),
    timezone: z.string().max(100).optional().describe("An IANA name. By default the machine's own"),
  }),
  variant("manual", "Only by hand. Any routine can also be run that way.", {}),
  variant("hook", "When palyra routines emit NAME runs in the workspace, as from a git hook.", {
    name: Name.optional().describe("Without it, any name"),
    ...payloadFilters,
  }),
  variant("webhook", "On a signed POST of JSON.", {
    name: Name.optional().describe("The end of its address, to tell a routine's webhooks apart"),
    ...payloadFilters,
  }),
  variant(
    "alert",
    "On an alert from Alertmanager, Grafana or Datadog. Unless statuses says otherwise, only on one that is firing.",
    filtersOn("sources", "statuses", "names", "severities", "labels"),
  ),
  variant(
    "deployment",
    "On a signed POST from a pipeline, of JSON with environment, status and service.",
    filtersOn("environments", "statuses", "services"),
  ),
  variant("github.push", "On a push to GitHub.", {
    ...filtersOn("repositories", "authors", "branches", "tags"),
    ...fromGithub,
  }),
  variant("github.pull_request", `When a pull request is opened, changed or closed. ${BY_INSIDERS}`, {
    ...filtersOn("repositories", "authors", "actions", "branches", "labels", "associations"),
    ...fromGithub,
  }),
  variant("github.issue", `When an issue is opened, changed or closed. ${BY_INSIDERS}`, {
    ...filtersOn("repositories", "authors", "actions", "labels", "associations"),
    ...fromGithub,
  }),
  variant("github.comment", `On a comment on an issue or a pull request. ${BY_INSIDERS}`, {
    ...filtersOn("repositories", "authors", "actions", "bodies", "associations"),
    ...fromGithub,
  }),
  variant("github.workflow_run", "When a run of a GitHub Actions workflow completes.", {
    ...filtersOn("repositories", "authors", "workflows", "branches", "conclusions"),
    ...fromGithub,
  }),
  variant("github.deployment", "When a deployment on GitHub gets a new status.", {
    ...filtersOn("repositories", "authors", "environments", "statuses"),
    ...fromGithub,
  }),
  variant("discord.message", onMessage("Discord"), fromChat),
  variant("slack.message", onMessage("Slack"), fromChat),
  variant("telegram.message", onMessage("Telegram"), fromChat),
  variant("palyra.run_ended", "When a run in the workspace ends, other than a routine's.", filtersOn("statuses")),
  variant(
    "palyra.execution_ended",
    "When an execution of another routine in the workspace ends.",
    filtersOn("routines", "statuses"),
  ),
  variant("palyra.patch_applied", "When a patch is applied in the workspace.", filtersOn("paths")),
  variant(
    "palyra.budget_passed",
    "When a run in the workspace passes a budget's limit.",
    filtersOn("budgets", "limits"),
  ),
  variant(
    "palyra.alert_triaged",
    "When another routine in the workspace has looked into an alert, and found it real.",
    filtersOn("routines"),
  ),
] as const;

export const Trigger = oneOf(TRIGGERS);
export type Trigger = z.output<typeof Trigger>;
export type TriggerOf<Type extends Trigger["type"]> = Extract<Trigger, { type: Type }>;

/** Those that arrive over HTTP, by the last part of their address. */
export function hookNameOf(trigger: Trigger): string | undefined {
  if (trigger.type === "webhook") return trigger.name ? `webhook/${trigger.name}` : "webhook";
  if (trigger.type === "alert" || trigger.type === "deployment") return trigger.type;
  return trigger.type.startsWith("github.") && !isPolled(trigger) ? "github" : undefined;
}

export function isPolled(trigger: Trigger): boolean {
  return "poll" in trigger && trigger.poll === true;
}

export type Facets = Record<string, string[]>;

/** Something that has happened, in the one form that every source gives it. */
export interface TriggerEvent {
  type: Trigger["type"] | "autofix" | "task";
  /** One line for the history. It may quote a stranger. */
  reason: string;
  /** A routine takes one event with each key. */
  dedupe_key?: string;
  /** Of a webhook or a hook. */
  name?: string;
  /** What filters are tested against. Without them, a filter names a field of the payload. */
  facets?: Facets;
  /** For a group of alerts, the further facets of each. The event passes the filters if one of them does. */
  members?: Facets[];
  /** What the model is shown. */
  payload?: unknown;
  /** The execution that brought it about, if one did. */
  origin?: string;
  /** The execution that had it before, where a person has it run again. */
  rerun_of?: string;
  /** What it is about on GitHub, for the actions. */
  github?: GithubSubject;
  /** Who wrote the issue, pull request or comment. Somebody else may have caused the event, as by a label. */
  writer?: Writer;
  /** Where in a chat it was said, for the destinations. With `from`, approvals are asked there too. */
  chat?: { channel: string; place: Place; from?: Pick<IncomingMessage, "inGroup" | "sender"> };
}

export interface GithubSubject {
  /** `owner/name`. */
  repository: string;
  /** Of the issue or the pull request. */
  number?: number;
  is_pull_request?: boolean;
  /** Only where it is on a branch of the repository itself, and so is no stranger's code. */
  commit?: string;
  branch?: string;
  /** The head of the pull request, wherever that comes from. */
  head?: string;
}

export interface Writer {
  login?: string;
  /** What they wrote, such as "#7". */
  of: string;
}

export const MAX_EVENT_BYTES = 1024 * 1024;
