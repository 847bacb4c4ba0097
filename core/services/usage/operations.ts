import * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { Grouping, Totals, UsageEntry, UsageGroup } from "../../schema/records/usage.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { groupUsage, listEntries, totalsBetween } from "./report.ts";

const DEFAULT_SPAN_MS = 30 * 24 * 60 * 60 * 1000;

const Time = z.iso.datetime({ offset: true }).transform((time) => new Date(time).toISOString());

const Range = z.object({
  /** By default, 30 days ago. */
  since: Time.optional(),
  until: Time.optional(),
  limit: pageInput.limit,
  after: z.coerce.number().int().nonnegative().optional(),
});

export const report = operation({
  name: "usage.report",
  access: "viewer",
  reach: {},
  input: Range.extend({ by: Grouping.default("model") }),
  output: z.object({
    by: Grouping,
    since: z.string(),
    total: Totals,
    items: z.array(UsageGroup),
    next: z.string().nullable(),
  }),
  run(context, { by, since = defaultSince(context.clock), ...range }) {
    recoverRuns(context);
    const query = { ...range, since };
    return { by, since, total: totalsBetween(context, query), ...groupUsage(context, by, query) };
  },
});

export const requests = operation({
  name: "usage.requests",
  access: "viewer",
  reach: {},
  input: Range,
  output: pageOf(UsageEntry),
  run(context, { since = defaultSince(context.clock), ...range }) {
    recoverRuns(context);
    return listEntries(context, { ...range, since });
  },
});

function defaultSince(clock: Clock): string {
  return new Date(clock.now() - DEFAULT_SPAN_MS).toISOString();
}
