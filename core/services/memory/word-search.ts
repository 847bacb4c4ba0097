import type { Store } from "../../platform/store/store.ts";
import { type MemoryScope, notesIn } from "./notes.ts";
import { isSlight, termsOf } from "./terms.ts";
import { notesWith } from "./word-index.ts";

/** Scores from 0 to 1, by each note's `seq`. */
export type Scores = Map<number, number>;

const MAX_QUERY_LENGTH = 16_000;
const MAX_TERMS = 96;
/** How many of a term's notes are read to judge how common it is. */
const SAMPLE = 32;
/** How many entries of the index one search reads in all, beyond those samples. */
const READING_BUDGET = 20_000;
/** How many of the common terms are looked for together. */
const MAX_COMBINED = 4;
const SHORTLIST = 200;

const SLIGHT_WEIGHT = 0.1;
/** Rarity is judged as if there were this many notes more, since a handful says little about what is common. */
const PRIOR_NOTES = 100;
/** BM25's parameters. The typical length is fixed, so that a score means the same in every store. */
const [K1, B, TYPICAL_LENGTH] = [1.2, 0.3, 40];

interface Term {
  text: string;
  /** The notes that are known to have it. */
  seqs: number[];
  /** How many notes have it: an estimate, unless `isComplete`. */
  frequency: number;
  isComplete: boolean;
}

/**
 * Ranks the notes that have any word of `query`, by BM25. FTS5's own ranking scores every match, which for a common
 * word is every note. This reads the rare words' notes, and the latest of the common words', and scores a shortlist.
 */
export function searchWords(store: Store, scopes: MemoryScope[], query: string, limit: number): Scores {
  const total = notesIn(scopes);
  const size = Math.max(SHORTLIST, limit);
  const terms = queryTerms(query)
    .map((text) => sample(store, scopes, text))
    .filter((term) => term.frequency > 0)
    .sort((a, b) => weightOf(b, total) - weightOf(a, total));
  readRarest(store, scopes, terms, size);
  readTogether(store, scopes, terms, size);

  const weights = new Map(terms.map((term) => [term.text, weightOf(term, total)]));
  const known: Scores = new Map();
  for (const { text, seqs } of terms) {
    for (const seq of new Set(seqs)) known.set(seq, (known.get(seq) ?? 0) + (weights.get(text) ?? 0));
  }
  const sql = "SELECT seq, terms FROM notes WHERE seq IN (SELECT value FROM json_each(?))";
  const shortlist = store.all<{ seq: number; terms: string }>(sql, JSON.stringify(best(known, size)));
  return new Map(shortlist.map((note) => [note.seq, scoreOf(note.terms.split(" "), weights)]));
}

/** The highest first and, among equals, the newest. */
export function best(scores: Scores, limit: number): number[] {
  const floor = Float64Array.from(scores.values()).sort().at(-limit) ?? 0;
  const leaders = [...scores].filter(([, score]) => score >= floor);
  leaders.sort(([seqA, scoreA], [seqB, scoreB]) => scoreB - scoreA || seqB - seqA);
  return leaders.slice(0, limit).map(([seq]) => seq);
}

/** What to tell somebody whose query is longer than a search reads. */
export function queryWarnings(query: string): string[] {
  const isWhole = query.length <= MAX_QUERY_LENGTH && new Set(termsOf(query)).size <= MAX_TERMS;
  return isWhole
    ? []
    : [`The query is long, so at most ${MAX_TERMS} of its words were searched for. Shorten it to choose them.`];
}

/** A long message says what it wants at its start or its end, and its longest words are its rarest. */
function queryTerms(query: string): string[] {
  const half = MAX_QUERY_LENGTH / 2;
  const read = query.length > MAX_QUERY_LENGTH ? `${query.slice(0, half)} ${query.slice(-half)}` : query;
  const promise = (term: string): number => (isSlight(term) ? 0 : Buffer.byteLength(term));
  return [...new Set(termsOf(read))].sort((a, b) => promise(b) - promise(a)).slice(0, MAX_TERMS);
}

function sample(store: Store, scopes: MemoryScope[], text: string, size = SAMPLE): Term {
  const seqs = notesWith(store, scopes, [text], size);
  if (seqs.length < size) return { text, seqs, frequency: seqs.length, isComplete: true };
  // The term is taken to be as dense among older notes as among these.
  const span = Number(seqs[0]) - Number(seqs.at(-1)) + 1;
  return { text, seqs, frequency: Math.max(size, (notesIn(scopes) * size) / span), isComplete: false };
}

/** Each term may use half of what the rarer ones have left. */
function readRarest(store: Store, scopes: MemoryScope[], terms: Term[], atLeast: number): void {
  let budget = READING_BUDGET;
  for (const term of terms) {
    if (term.isComplete || budget < atLeast) continue;
    Object.assign(term, sample(store, scopes, term.text, Math.max(atLeast, budget >> 1)));
    budget -= term.seqs.length;
  }
}

/** Finds the old note in which words that are each too common to read stand together. */
function readTogether(store: Store, scopes: MemoryScope[], terms: Term[], limit: number): void {
  const common = terms.filter((term) => !term.isComplete).slice(0, MAX_COMBINED);
  for (let size = 2; size <= common.length; size++) {
    const group = common.slice(0, size);
    const texts = group.map(({ text }) => text);
    const seqs = notesWith(store, scopes, texts, limit);
    for (const term of group) term.seqs.push(...seqs);
    // These are all the notes with the whole group, so a larger group would find no other.
    if (seqs.length < limit) return;
  }
}

/** 1 for a word that only one note has, falling towards 0 for one that all have. */
function weightOf({ text, frequency }: Term, total: number): number {
  const notes = total + PRIOR_NOTES;
  return (Math.log1p(notes / frequency) / Math.log1p(notes)) * (isSlight(text) ? SLIGHT_WEIGHT : 1);
}

/** One word that no other note has gives about 0.5, two give 0.67, and three 0.75. */
function scoreOf(noteTerms: string[], weights: Map<string, number>): number {
  const counts = new Map<string, number>();
  for (const term of noteTerms) if (weights.has(term)) counts.set(term, (counts.get(term) ?? 0) + 1);
  const damping = K1 * (1 - B + (B * noteTerms.length) / TYPICAL_LENGTH);
  let sum = 0;
  for (const [term, count] of counts) sum += ((weights.get(term) ?? 0) * count * (K1 + 1)) / (count + damping);
  return sum / (sum + 1);
}
