import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { choice } from "../../base/choice.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { projectOf } from "../../base/project.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import { Execution } from "../../schema/records/execution.ts";
import { Line } from "../../schema/variants.ts";
import { dispatchByHand, Dispatched, Payload } from "./executions/dispatch.ts";
import { recoverExecutions } from "./executions/execute.ts";
import { resumeQueue, skipWaiting, whyQueueIsFull } from "./executions/queue.ts";
import { getExecution, summarise, Summary } from "./executions/records.ts";
import type { Routine } from "./routine.ts";
import { allRoutines, findRoutine, listRoutines, lookUpRoutine, routineNamed } from "./routines.ts";
import { deleteRoutine, type Draft, draftRoutine, RoutineChange, storeRoutine } from "./save.ts";
import { readSchedule } from "./schedule/read.ts";
import { describeSchedule, nextRuns } from "./schedule/schedule.ts";
import { readTimeZone } from "./schedule/time-zone.ts";
import { rotateSigningSecret, signingSecretOf } from "./secrets.ts";
import { RoutineStatus, routineStatusOf } from "./status.ts";
import { Bundle, fromBundle, toBundle } from "./transfer.ts";
import { setEnabled } from "./triggers/arm.ts";
import { offerWithin } from "./triggers/fire.ts";
import { lacksOfAll, namesakesOf, warningsFor } from "./warnings.ts";

const Saved = RoutineStatus.extend({ created: z.boolean(), warnings: z.array(z.string()) });

/** A remote caller finds only the routines of the gateway's workspaces. */
const named = { id: z.string().describe("A name, an id or the start of one"), cwd: z.string().optional() };

export const upsert = operation({
  name: "routines.upsert",
  input: RoutineChange.extend({
    id: z.string().trim().optional().describe("Without it, the routine of that name in the workspace is changed"),
    cwd: z.string().optional().describe("The workspace of a new routine that names none"),
    only: choice(["create", "update"]).optional(),
  }),
  output: Saved,
  async run(context, { id, cwd, only, ...change }) {
    refuseInAgentShell(context.env, "change a routine");
    const workspace = change.workspace ?? cwd;
    const byName =
      workspace && change.name && only !== "create" ? routineNamed(context.store, workspace, change.name) : undefined;
    const before = id === undefined ? byName : lookUpRoutine(context, { id, cwd });
    if (only === "update" && !before) throw new PalyraError("not_found", `There is no routine "${id ?? change.name}".`);
    if (only === "create" && before) throw new PalyraError("precondition", `There is a routine "${id}" already.`);
    const draft = await draftRoutine(context, before ? change : { ...change, workspace }, before, id);
    return describeSaved(context, storeRoutine(context, context.caller, draft), draft.isNew);
  },
});

export const list = operation({
  name: "routines.list",
  access: "viewer",
  reach: {},
  input: z.object({
    workspace: z.string().optional(),
    scheduled: z.boolean().optional().describe("Only those whose triggers are all schedules"),
    limit: pageInput.limit,
    after: z.coerce.number().int().optional(),
  }),
  output: pageOf(RoutineStatus),
  async run(context, query) {
    await recoverExecutions(context);
    const { items, next } = listRoutines(context, query);
    return { items: items.map((routine) => routineStatusOf(context, routine)), next };
  },
});

export const show = operation({
  name: "routines.show",
  access: "viewer",
  reach: {},
  input: z.object(named),
  output: RoutineStatus,
  async run(context, name) {
    await recoverExecutions(context);
    return routineStatusOf(context, findRoutine(context, name));
  },
});

export const status = operation({
  name: "routines.status",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: Summary.extend({ scheduler_running: z.boolean() }),
  async run(context) {
    await recoverExecutions(context);
    return { scheduler_running: runningListener(context)?.status === "serving", ...summarise(context) };
  },
});

/** What routines would lack in this process's environment. `gateway install` asks it in the service's. */
export const check = operation({
  name: "routines.check",
  input: z.object({}),
  output: z.object({ problems: z.array(z.string()) }),
  run: (context) => ({ problems: lacksOfAll(context, allRoutines(context)) }),
});

export const enable = operation({
  name: "routines.set_enabled",
  access: "operator",
  reach: {},
  input: z.object({
    ...named,
    enabled: z.boolean(),
    skip_waiting: z.boolean().default(false).describe("Empty its queue first"),
  }),
  output: Saved,
  run(context, { enabled, skip_waiting, ...name }) {
    refuseInAgentShell(context.env, "change a routine");
    const { id } = findRoutine(context, name);
    const changed = context.store.durably(() => {
      if (skip_waiting) skipWaiting(context, id, `Cancelled by ${context.caller.principal}.`);
      const routine = setEnabled(context, id, enabled);
      if (enabled) resumeQueue(context, routine);
      return routine;
    });
    return describeSaved(context, changed, false);
  },
});

export const remove = operation({
  name: "routines.delete",
  input: z.object(named),
  output: z.object({ id: z.string(), name: z.string() }),
  run(context, name) {
    refuseInAgentShell(context.env, "delete a routine");
    const routine = findRoutine(context, name);
    deleteRoutine(context, context.caller, routine);
    return { id: routine.id, name: routine.name };
  },
});

/** With no delay, and whatever the routine's quiet hours and cooldown. It returns before the run has ended. */
export const runNow = operation({
  name: "routines.run_now",
  access: "operator",
  reach: {},
  input: z.object(named),
  output: Dispatched,
  run(context, name) {
    const event = { type: "manual", reason: `Run by ${context.caller.principal}` } as const;
    return dispatchByHand(context, findRoutine(context, name), event, { byHand: true, delayMs: 0 });
  },
});

/** As an event would: with the routine's delay and policies. */
export const dispatch = operation({
  name: "routines.dispatch",
  access: "operator",
  reach: {},
  input: z.object({ ...named, payload: Payload, reason: Line.optional(), dedupe_key: Line.optional() }),
  output: Dispatched,
  run(context, { payload, reason = `Dispatched by ${context.caller.principal}`, dedupe_key, ...name }) {
    const event = { type: "manual", reason, payload, dedupe_key: dedupe_key && `manual ${dedupe_key}` } as const;
    const routine = findRoutine(context, name);
    const full = whyQueueIsFull(context.store, routine, context.settings().routines.max_waiting);
    if (full) throw new PalyraError("precondition", full);
    return dispatchByHand(context, routine, event, {});
  },
});

/** It only stores the event, so that a git hook never waits for a run. */
export const emit = operation({
  name: "routines.emit",
  access: "operator",
  reach: { cwd: "folder" },
  input: z.object({ name: Line.toLowerCase(), cwd: z.string(), payload: Payload }),
  output: pageOf(Execution),
  run(context, { name, cwd, payload }) {
    refuseInAgentShell(context.env, "start a routine");
    const stored = offerWithin(context, projectOf(cwd), { type: "hook", name, reason: `The hook ${name}`, payload });
    return { items: stored.map(({ id }) => getExecution(context.store, id)), next: null };
  },
});

export const tick = operation({
  name: "routines.tick",
  input: z.object({}),
  output: pageOf(Execution),
  async run(context) {
    refuseInAgentShell(context.env, "start a routine");
    const ids = await (await context.scheduler()).tick();
    return { items: ids.map((id) => getExecution(context.store, id)), next: null };
  },
});

export const secret = operation({
  name: "routines.signing_secret",
  input: z.object({ ...named, rotate: z.boolean().default(false) }),
  output: z.object({ id: z.string(), secret: z.string() }),
  run(context, { rotate, ...name }) {
    refuseInAgentShell(context.env, "read a routine's secret");
    const { id } = findRoutine(context, name);
    if (rotate) rotateSigningSecret(context, id);
    return { id, secret: signingSecretOf(context, id) };
  },
});

export const exportRoutines = operation({
  name: "routines.export",
  access: "viewer",
  reach: {},
  input: z.object({ id: named.id.optional(), cwd: z.string() }).describe("With no id, all those of the folder"),
  output: Bundle,
  run(context, { id, cwd }) {
    return toBundle(
      id === undefined ? allRoutines(context, cwd) : [findRoutine(context, { id, cwd })],
      context.clock.now(),
    );
  },
});

/** All or none. One of the same name in the workspace is replaced. */
export const importRoutines = operation({
  name: "routines.import",
  input: z.object({ bundle: z.unknown(), workspace: z.string(), enabled: z.boolean().optional() }),
  output: pageOf(Saved),
  async run(context, { bundle, workspace, enabled }) {
    refuseInAgentShell(context.env, "change a routine");
    const drafts: Draft[] = [];
    for (const change of fromBundle(bundle)) {
      const before = routineNamed(context.store, workspace, change.name);
      const draft = await draftRoutine(
        context,
        { ...change, workspace, enabled: enabled ?? change.enabled },
        before,
      ).catch((error: unknown) => {
        const { kind, message } = toFailure(error);
        throw new PalyraError(kind, `Nothing was imported. In "${change.name}": ${message}`);
      });
      drafts.push(draft);
    }
    const stored = context.store.durably(() =>
      drafts.map((draft) => ({ routine: storeRoutine(context, context.caller, draft), isNew: draft.isNew })),
    );
    const items = await Promise.all(stored.map(({ routine, isNew }) => describeSaved(context, routine, isNew)));
    return { items, next: null };
  },
});

export const previewSchedule = operation({
  name: "routines.schedule_preview",
  access: "viewer",
  reach: {},
  input: z.object({
    phrase: z.string().trim().min(1).max(200),
    timezone: z.string().max(100),
    from: z.iso.datetime({ offset: true }).optional(),
    count: z.coerce.number().int().min(1).max(1000).default(5),
  }),
  output: z.object({ description: z.string(), timezone: z.string(), next_runs: z.array(z.string()) }),
  run({ clock }, { phrase, from, count, ...input }) {
    const timezone = readTimeZone(input.timezone);
    const now = from === undefined ? clock.now() : Date.parse(from);
    const schedule = readSchedule(phrase, timezone, now);
    const next_runs = nextRuns(schedule, now, count).map((time) => new Date(time).toISOString());
    return { description: describeSchedule(schedule), timezone, next_runs };
  },
});

async function describeSaved(
  context: OperationContext,
  routine: Routine,
  created: boolean,
): Promise<z.infer<typeof Saved>> {
  const namesakes = created ? namesakesOf(context, routine) : [];
  const warnings = [...namesakes, ...(routine.enabled ? await warningsFor(context, routine) : [])];
  return { ...routineStatusOf(context, routine), created, warnings };
}
