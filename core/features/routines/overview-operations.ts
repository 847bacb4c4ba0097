import * as z from "zod";
import { DAY_MS } from "../../base/clock.ts";
import { operation } from "../../platform/operation.ts";
import { Overview } from "../../schema/records/overview.ts";
import { closeAbandoned } from "../../services/approvals/decide.ts";
import { recoverExecutions } from "./executions/execute.ts";
import { overviewOf } from "./overview.ts";
import { adoptStrandedTasks } from "./tasks/runner.ts";

export const show = operation({
  name: "status.show",
  access: "viewer",
  reach: {},
  input: z.object({
    since: z.iso.datetime().optional().describe("By default a day ago"),
    limit: z.int().min(1).max(1000).default(5).describe("How many items each section holds at most"),
  }),
  output: Overview,
  async run(context, { since = new Date(context.clock.now() - DAY_MS).toISOString(), limit }) {
    await recoverExecutions(context);
    closeAbandoned(context);
    adoptStrandedTasks(context);
    return overviewOf(context, new Date(since).toISOString(), limit);
  },
});
