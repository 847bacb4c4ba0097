import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { embedderAt } from "./embedder.ts";
import { readNotes, scopesIn, scrubbing, seqsIn } from "./notes.ts";
import { termsOf } from "./terms.ts";
import { embedNotes, lackingVectors } from "./vectors.ts";
import { addToIndex, type Indexed, removeFromIndex } from "./word-index.ts";

export interface Reindexed {
  notes: number;
  embedding_model: string | null;
  /** How many notes were given a vector. */
  embedded: number;
  warnings: string[];
}

/** Only the notes that this workspace sees: another's must not go to this one's endpoint. */
export async function reindexNotes(services: Services, cwd: string, force: boolean): Promise<Reindexed> {
  const { store } = services;
  const seqs = seqsIn(store, scopesIn(store, { cwd }));
  for (const seq of seqs) refreshTerms(store, seq);

  const embedder = embedderAt(services, cwd);
  const outcome = { notes: seqs.length, embedding_model: embedder?.name ?? null, embedded: 0, warnings: [] };
  if (!embedder || seqs.length === 0) return outcome;
  // A local server may load another model under the same name, which shows only in the size of its vectors.
  const [probe] = await embedder.embed(["size"]);
  const wanted = force ? seqs : lackingVectors(store, seqs, embedder.name, probe?.length);
  const warnings = await embedNotes(store, embedder, wanted);
  return { ...outcome, embedded: wanted.length - warnings.length, warnings };
}

/** Another version of Palyra may have taken the text apart differently. */
function refreshTerms(store: Store, seq: number): void {
  const terms = termsOf(readNotes(store, [seq])[0]?.text ?? "").join(" ");
  const sql = "SELECT seq, scope_id, terms FROM notes WHERE seq = ? AND terms <> ?";
  if (!store.get(sql, seq, terms)) return;
  scrubbing(store, () => {
    for (const stale of store.all<Indexed>(sql, seq, terms)) {
      removeFromIndex(store, stale);
      addToIndex(store, { ...stale, terms });
      store.run("UPDATE notes SET terms = ? WHERE seq = ?", terms, seq);
    }
  });
}
