import { toFailure } from "../../base/errors.ts";
import { count, startOf } from "../../base/text.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import { type Found, MAX_NOTE_LENGTH, type NoteScope } from "../../schema/note.ts";
import { projectSettings } from "../settings/project.ts";
import { type MemoryScope, notesIn, readNotes, scopesIn } from "./notes.ts";
import { similarities } from "./vectors.ts";
import { best, type Scores, searchWords } from "./word-search.ts";

export interface Search {
  cwd: string;
  scope?: NoteScope;
  query: string;
  limit: number;
  min_score?: number;
}

/** By words and, where there is an embedding model, by meaning too. */
export async function searchNotes(services: Services, search: Search, signal?: AbortSignal): Promise<Found> {
  const { store } = services;
  const { query, limit, min_score = 0 } = search;
  const scopes = scopesIn(store, search);
  if (scopes.length === 0 || query.trim() === "") return { items: [], warnings: [] };

  const scores = searchWords(store, scopes, query, limit);
  const warnings = await addMeaning(services, search, scopes, scores, signal).catch((error: unknown) => {
    signal?.throwIfAborted();
    return [`Memory was searched by full text only. ${toFailure(error).message}`];
  });
  const matches = readNotes(store, best(scores, limit)).map(({ seq, ...note }) => ({
    ...note,
    score: Number(scores.get(seq)?.toPrecision(3)),
  }));
  return { items: matches.filter(({ score }) => score >= min_score), warnings };
}

/** Words and meaning count as two chances of a match, so neither lowers what the other gave. Returns warnings. */
async function addMeaning(
  services: Services,
  { cwd, query }: Search,
  scopes: MemoryScope[],
  scores: Scores,
  signal?: AbortSignal,
): Promise<string[]> {
  const { memory } = projectSettings(services, cwd).settings;
  const embedder = memory.embedding_model && (await import("./embedder.ts")).embedderAt(services, cwd, signal);
  if (!embedder) return [];
  const asked = startOf(redactor(services)(query).trim(), MAX_NOTE_LENGTH);
  const [vector = []] = await embedder.embed([asked]);
  const compared = await similarities(services.store, scopes, embedder.name, vector);
  for (const [seq, similarity] of compared) {
    if (similarity < memory.embedding_min_similarity) continue;
    scores.set(seq, 1 - (1 - (scores.get(seq) ?? 0)) * (1 - similarity));
  }
  const lacking = notesIn(scopes) - compared.size;
  if (lacking <= 0) return [];
  const cause = `${count(lacking, "note")} without a vector from ${embedder.name}`;
  return [`Only full text was searched in ${cause}. Run palyra memory reindex.`];
}
