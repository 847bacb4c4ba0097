import { PalyraError } from "../../../base/errors.ts";
import { type Change, type Version, versionOf } from "../../../services/workspace/version.ts";
import type { InputOf } from "./protocol.ts";

const PIECE_BYTES = 1024 * 1024;

export type Piece = InputOf<"change">;

/** A patch as it travels between a worker and its gateway. */
export function* piecesOf(files: Change[]): Generator<Piece> {
  const part = (side: Version | null, start: number): Piece["before"] =>
    side && { mode: side.mode, content: side.content.toString("base64", start, start + PIECE_BYTES) };
  for (const { path, before, after } of files) {
    const size = Math.max(1, before?.content.length ?? 0, after?.content.length ?? 0);
    for (let start = 0; start < size; start += PIECE_BYTES) {
      yield { path, before: part(before, start), after: part(after, start) };
    }
  }
}

/** Each file's path, with a text that differs if its change does. */
export function digestsOf(files: Change[]): [string, string][] {
  return files.map(({ path, before, after }) => [
    path,
    [before?.mode, before?.sha256, after?.mode, after?.sha256].join(),
  ]);
}

/** Joins pieces into files. */
export class ReceivedFiles {
  readonly #maxFiles: number;
  /** By path. */
  readonly #pieces = new Map<string, Piece[]>();

  constructor(maxFiles: number) {
    this.#maxFiles = maxFiles;
  }

  add(piece: Piece): void {
    const earlier = this.#pieces.get(piece.path);
    if (earlier) earlier.push(piece);
    else if (this.#pieces.size < this.#maxFiles) this.#pieces.set(piece.path, [piece]);
    else throw tooManyFiles(this.#maxFiles);
  }

  /** Those that have come since the last time. */
  take(): Change[] {
    const received = [...this.#pieces];
    this.#pieces.clear();
    return received.map(([path, pieces]) => ({
      path,
      before: joined(pieces, "before"),
      after: joined(pieces, "after"),
    }));
  }
}

export function tooManyFiles(maxFiles: number): PalyraError {
  return new PalyraError("precondition", `It changed over ${maxFiles} files (the setting patches.max_files).`);
}

function joined(pieces: Piece[], side: "before" | "after"): Version | null {
  const parts = pieces.flatMap((piece) => piece[side] ?? []);
  const contents = parts.map(({ content }) => Buffer.from(content, "base64"));
  return parts[0] ? versionOf(parts[0].mode, Buffer.concat(contents)) : null;
}
