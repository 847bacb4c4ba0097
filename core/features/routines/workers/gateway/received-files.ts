import { PalyraError } from "../../../../base/errors.ts";
import { type Change, type Version, versionOf } from "../../../../services/workspace/version.ts";
import type { InputOf } from "../protocol.ts";

type Piece = InputOf<"change">;

/** The files of a patch, as a worker hands them in. */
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
    else
      throw new PalyraError("precondition", `It changed over ${this.#maxFiles} files (the setting patches.max_files).`);
  }

  changes(): Change[] {
    return [...this.#pieces].map(([path, pieces]) => ({
      path,
      before: joined(pieces, "before"),
      after: joined(pieces, "after"),
    }));
  }
}

function joined(pieces: Piece[], side: "before" | "after"): Version | null {
  const parts = pieces.flatMap((piece) => piece[side] ?? []);
  const contents = parts.map(({ content }) => Buffer.from(content, "base64"));
  return parts[0] ? versionOf(parts[0].mode, Buffer.concat(contents)) : null;
}
