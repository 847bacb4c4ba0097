import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { choice } from "../../base/choice.ts";
import { toFailure } from "../../base/errors.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { findProject } from "../../base/project-folders.ts";
import { assertFolder } from "../../base/project.ts";
import { operation } from "../../platform/operation.ts";
import { resolveId } from "../../platform/store/store.ts";
import { MAX_INGEST_LENGTH, NOTE_SCOPES, NoteScope } from "../../schema/note.ts";
import { projectSettings } from "../settings/project.ts";
import { embedderAt } from "./embedder.ts";
import { eraseNotes, listNotes, notesIn, noteWithId, scopesIn, seqsIn, withoutSeq } from "./notes.ts";
import { reindexNotes } from "./reindex.ts";
import { remember } from "./remember.ts";
import { searchNotes } from "./search.ts";
import { countVectors } from "./vectors.ts";
import { queryWarnings } from "./word-search.ts";

const Note = z.object({
  id: z.string(),
  scope: NoteScope,
  workspace: z.string().nullable(),
  text: z.string(),
  file: z.string().nullable(),
  session_id: z.string().nullable(),
  created_at: z.string(),
});
const Warnings = z.array(z.string());
const TypedScope = choice(NOTE_SCOPES);

// Every operation is local: notes at user scope belong to no workspace that a remote caller could be given.

export const ingest = operation({
  name: "memory.ingest",
  access: "local",
  input: z.object({
    cwd: z.string(),
    scope: TypedScope.default("workspace"),
    text: z.string().max(MAX_INGEST_LENGTH, "it is over the limit of 2 MiB; ingest it in parts"),
    /** Names where the text was read from. It is never opened. */
    file: z.string().min(1).max(4096).optional(),
  }),
  output: z.object({ items: z.array(Note), added: z.int(), removed: z.int(), warnings: Warnings }),
  run(context, { text, ...origin }) {
    refuseInAgentShell(context.env, "add notes, which the remember tool is for");
    assertFolder(origin.cwd);
    return remember(context, origin, text);
  },
});

export const search = operation({
  name: "memory.search",
  access: "local",
  input: z.object({
    cwd: z.string(),
    scope: TypedScope.optional(),
    query: z.string(),
    limit: pageInput.limit.unwrap().default(10),
    min_score: z.coerce.number().min(0).max(1).optional(),
  }),
  output: z.object({ items: z.array(Note.extend({ score: z.number() })), next: z.null(), warnings: Warnings }),
  async run(context, input) {
    const { items, warnings } = await searchNotes(context, input);
    return { items, next: null, warnings: [...queryWarnings(input.query), ...warnings] };
  },
});

export const list = operation({
  name: "memory.list",
  access: "local",
  /** Without `cwd`, the notes of every workspace. */
  input: z.object({
    cwd: z.string().optional(),
    scope: TypedScope.optional(),
    limit: pageInput.limit,
    after: z.coerce.number().int().optional(),
  }),
  output: pageOf(Note),
  run: ({ store }, { limit, after, ...reach }) => listNotes(store, scopesIn(store, reach), limit, after),
});

export const remove = operation({
  name: "memory.delete",
  access: "local",
  input: z.object({ ids: z.array(z.string()).min(1) }),
  output: z.object({ items: z.array(Note), warnings: Warnings }),
  async run(context, { ids }) {
    const { store, env } = context;
    refuseInAgentShell(env, "delete notes");
    const resolved = new Set(ids.map((typed) => resolveId(store, "notes", "note", typed)));
    const notes = [...resolved].flatMap((id) => noteWithId(store, id) ?? []);
    const seqs = notes.map(({ seq }) => seq);
    return { items: notes.map(withoutSeq), warnings: await eraseNotes(context, seqs) };
  },
});

export const purge = operation({
  name: "memory.purge",
  access: "local",
  /** Without `cwd`, the notes of every workspace. */
  input: z.object({
    cwd: z.string().optional(),
    scope: TypedScope.optional(),
    file: z.string().optional(),
    older_than_ms: z.number().min(0).optional(),
    dry_run: z.boolean().default(false),
  }),
  output: z.object({ deleted: z.int(), dry_run: z.boolean(), warnings: Warnings }),
  async run(context, { file, older_than_ms: age, dry_run, ...reach }) {
    const { store, env, clock } = context;
    refuseInAgentShell(env, "delete notes");
    const before = age === undefined ? undefined : new Date(Math.max(0, clock.now() - age)).toISOString();
    const seqs = seqsIn(store, scopesIn(store, reach), { file, before });
    return { deleted: seqs.length, dry_run, warnings: dry_run ? [] : await eraseNotes(context, seqs) };
  },
});

export const status = operation({
  name: "memory.status",
  access: "local",
  input: z.object({ cwd: z.string() }),
  output: z.object({
    workspace: z.string(),
    notes: z.object({ workspace: z.int(), user: z.int(), other_workspaces: z.int() }),
    auto_inject: z.boolean(),
    embedding_model: z.string().nullable(),
    /** How many of this workspace's and the user's notes have a vector from that model. */
    vectors: z.int(),
    warnings: Warnings,
  }),
  run(context, { cwd }) {
    const { store } = context;
    const { settings, notice } = projectSettings(context, cwd);
    const workspace = notesIn(scopesIn(store, { cwd, scope: "workspace" }));
    const user = notesIn(scopesIn(store, { scope: "user" }));
    const known = {
      workspace: findProject(cwd).root.main,
      notes: { workspace, user, other_workspaces: notesIn(scopesIn(store, {})) - workspace - user },
      auto_inject: settings.memory.auto_inject,
      embedding_model: settings.memory.embedding_model ?? null,
      vectors: 0,
      warnings: notice ? [notice] : [],
    };
    try {
      const model = embedderAt(context, cwd)?.name;
      return model ? { ...known, vectors: countVectors(store, scopesIn(store, { cwd }), model) } : known;
    } catch (error) {
      return { ...known, warnings: [...known.warnings, toFailure(error).message] };
    }
  },
});

export const reindex = operation({
  name: "memory.reindex",
  access: "local",
  input: z.object({ cwd: z.string(), force: z.boolean().default(false) }),
  output: z.object({ notes: z.int(), embedding_model: z.string().nullable(), embedded: z.int(), warnings: Warnings }),
  run: (context, { cwd, force }) => reindexNotes(context, cwd, force),
});
