import * as z from "zod";
import { pageInput, pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { CompactionPreview } from "../../schema/compaction.ts";
import { Cursor, PromptPart } from "../../schema/events.ts";
import { Mode } from "../../schema/modes.ts";
import { Session } from "../../schema/records/session.ts";
import { Checkpoint, doubtOptions, Rewind, RewindRequest } from "../../schema/workspace/result.ts";
import { assertReach } from "./access.ts";
import { Binding, bindSession, findBound, latestSession, Name, resetSession } from "./binding.ts";
import { deleteSession } from "./delete.ts";
import { firstSeq, lastSeq, readEvents } from "./journal.ts";
import { recoverRuns } from "./runs/ownership.ts";
import { searchSessions } from "./search.ts";
import { findSession, getSession, labelSession, listSessions } from "./sessions.ts";
import { JournalEvent, wholeJournal } from "./whole-journal.ts";

export const open = operation({
  name: "sessions.open",
  access: "operator",
  reach: { cwd: "folder", additional_directories: "folder", id: "session" },
  input: Binding,
  /** Watch from `start` to replay the conversation, and from `end` to see only what comes next. */
  output: Session.extend({ start: Cursor, end: Cursor, was_interrupted: z.boolean() }),
  async run(context, binding) {
    // A key or a label may name a session that has a root outside a gateway's workspaces.
    await assertReach(context, { roots: "folder" }, { roots: findBound(context, binding)?.additional_directories });
    const session = bindSession(context, binding);
    const end = lastSeq(context.store, session.id);
    const [last] = readEvents(context.store, session.id, end - 1);
    return {
      ...session,
      start: { seq: firstSeq(context.store, session.id), offset: 0 },
      end: { seq: end, offset: 0 },
      was_interrupted: last?.type === "run.finished" && last.status === "interrupted",
    };
  },
});

export const list = operation({
  name: "sessions.list",
  access: "viewer",
  reach: {},
  input: z.object({ cwd: z.string().optional(), ...pageInput }),
  output: pageOf(Session),
  run: listSessions,
});

/** What `--continue` opens, and in which mode if not the session's own. */
export const latest = operation({
  name: "sessions.latest",
  access: "operator",
  reach: { cwd: "folder" },
  input: z.object({ cwd: z.string() }),
  output: z.object({ id: z.string(), mode: Mode.optional() }),
  run: (context, { cwd }) => latestSession(context, cwd),
});

export const search = operation({
  name: "sessions.search",
  access: "viewer",
  reach: {},
  input: z.object({ query: z.string().trim().min(1).max(1000), cwd: z.string().optional(), limit: pageInput.limit }),
  output: pageOf(Session),
  run: (context, { query, cwd, limit }) => ({
    items: searchSessions(context, query, cwd, limit).map((id) => getSession(context.store, id)),
    next: null,
  }),
});

/** `id` may be the start of one, or a key or label in the project at `cwd`. */
const sessionName = { id: z.string(), cwd: z.string().optional() };

export const show = operation({
  name: "sessions.show",
  access: "viewer",
  reach: { id: "session" },
  input: z.object(sessionName),
  output: Session,
  run: ({ store }, { id, cwd }) => findSession(store, id, cwd),
});

/** What a prompt may start with, after a `/`: Palyra's own commands, then the user's skills and commands. */
export const commands = operation({
  name: "sessions.commands",
  access: "viewer",
  reach: { id: "session" },
  input: z.object({ id: z.string() }),
  output: pageOf(z.object({ name: z.string(), description: z.string() })),
  async run(context, { id }) {
    const { commandsIn } = await import("../../agent/prompt/skills.ts");
    return { items: await commandsIn(context, getSession(context.store, id).cwd), next: null };
  },
});

export const rename = operation({
  name: "sessions.rename",
  access: "operator",
  reach: { id: "session" },
  input: z.object({ ...sessionName, label: Name }),
  output: Session,
  run({ store }, { id: name, cwd, label }) {
    const { id } = findSession(store, name, cwd);
    labelSession(store, id, label);
    return getSession(store, id);
  },
});

/** It takes a whole id, so that it can never hit another session than the one meant. */
export const remove = operation({
  name: "sessions.delete",
  access: "operator",
  reach: { id: "session" },
  input: z.object({ id: z.string() }),
  output: Session,
  run(context, { id }) {
    const session = getSession(context.store, id);
    deleteSession(context, id);
    return session;
  },
});

export const checkpoints = operation({
  name: "sessions.checkpoints",
  access: "viewer",
  reach: { id: "session" },
  input: z.object({ ...sessionName, ...pageInput }),
  output: pageOf(Checkpoint),
  async run(context, { id, cwd, ...page }) {
    const { listCheckpoints } = await import("./rewind.ts");
    return listCheckpoints(context, findSession(context.store, id, cwd), page);
  },
});

export const rewind = operation({
  name: "sessions.rewind",
  access: "operator",
  reach: { id: "session", to: "run" },
  input: RewindRequest.extend(sessionName),
  output: Rewind,
  async run(context, { id, cwd, ...request }) {
    const { rewindSession } = await import("./rewind.ts");
    return rewindSession(context, findSession(context.store, id, cwd), request);
  },
});

/** To compact, start a run with the prompt `/compact`. `preview` is null where there is too little. */
export const previewCompaction = operation({
  name: "sessions.preview_compaction",
  access: "viewer",
  reach: { id: "session" },
  input: z.object({ ...sessionName, model: z.string().optional() }),
  output: z.object({ id: z.string(), preview: CompactionPreview.nullable() }),
  async run(context, { id, cwd, model }) {
    const session = findSession(context.store, id, cwd);
    const { previewSession } = await import("../../agent/compaction/compact.ts");
    return { id: session.id, preview: await previewSession(context, session, model) };
  },
});

export const reset = operation({
  name: "sessions.reset",
  access: "operator",
  reach: { id: "session" },
  input: z.object(sessionName),
  output: Session,
  run(context, { id, cwd }) {
    const session = findSession(context.store, id, cwd);
    recoverRuns(context);
    context.store.transaction(() => resetSession(context, session.id));
    return session;
  },
});

/** Rewinds the last run. The caller then starts a run with `prompt`, and so owns it. */
export const retry = operation({
  name: "sessions.retry",
  access: "operator",
  reach: { id: "session" },
  input: z.object({
    ...sessionName,
    model: z.string().optional(),
    keep_files: z.boolean().default(false),
    ...doubtOptions,
  }),
  output: z.object({ prompt: z.array(PromptPart), rewind: Rewind }),
  async run(context, { id, cwd, ...request }) {
    const { rewindForRetry } = await import("../../agent/commands/retry.ts");
    return rewindForRetry(context, findSession(context.store, id, cwd), request);
  },
});

export const branch = operation({
  name: "sessions.branch",
  access: "operator",
  reach: { id: "session", at: "run" },
  /** `at` is the last run to copy. Without it, all that have ended. */
  input: z.object({ ...sessionName, at: z.string().optional(), key: Name.optional(), label: Name.optional() }),
  output: Session,
  async run(context, { id, cwd, ...request }) {
    const { branchSession } = await import("./branch.ts");
    return branchSession(context, findSession(context.store, id, cwd), request);
  },
});

export const exportSession = operation({
  name: "sessions.export",
  access: "viewer",
  reach: { id: "session" },
  input: z.object(sessionName),
  output: Session.extend({ events: z.array(JournalEvent) }),
  run(context, { id, cwd }) {
    const session = findSession(context.store, id, cwd);
    return { ...session, events: wholeJournal(context, session.id) };
  },
});
