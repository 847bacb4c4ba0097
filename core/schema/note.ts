import * as z from "zod";

/** About 400 tokens of English, which the smallest embedding models still take whole. */
export const MAX_NOTE_LENGTH = 1500;
export const MAX_INGEST_LENGTH = 2 * 1024 * 1024;

export const NOTE_SCOPES = ["workspace", "user"] as const;
export type NoteScope = (typeof NOTE_SCOPES)[number];

export interface Note {
  id: string;
  scope: NoteScope;
  /** Null at user scope. */
  workspace: string | null;
  text: string;
  /** The file that it is a passage of, if any. */
  file: string | null;
  /** The session whose agent wrote it. Null for what the user ingested. */
  session_id: string | null;
  created_at: string;
}

/** `score` is from 0 to 1. */
export type Match = Note & { score: number };

export interface Found {
  items: Match[];
  /** Why the search, though it ran, may have missed notes. */
  warnings: string[];
}

export interface Remembered {
  items: Note[];
  /** How many of them are new. */
  added: number;
  /** How many passages the file no longer has. */
  removed: number;
  warnings: string[];
}

/** What a run can do with the notes of its workspace and its user. */
export interface MemoryApi {
  recall(query: string, limit: number): Promise<Found>;
  remember(text: string, scope: NoteScope): Promise<Remembered>;
}

export const NoteScope = z.enum(NOTE_SCOPES);

/** Controls, marks that reorder text, and the invisible copy of ASCII, which a model reads and a person cannot. */
const HIDDEN = /[^\P{Cc}\t\n]|[\ufeff\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** Text as it is stored, so that what a person is shown is all that a model is later told. */
export function cleanText(text: string): string {
  return text.toWellFormed().replace(/\r\n?/g, "\n").replace(HIDDEN, "").normalize().trim();
}
