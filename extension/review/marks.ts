import type { FilePreview } from "../../core/schema/file-preview.ts";

export type Mark = "accepted" | "rejected";

/** What the user has said so far about the parts of an edit. A part is a hunk, or a file that cannot be split. */
export class Marks {
  readonly #files: FilePreview[];
  readonly #marks = new Map<string, Mark | undefined>();

  constructor(files: FilePreview[]) {
    this.#files = files;
  }

  /** The marks that a decision's `keep` amounts to. */
  static keeping(files: FilePreview[], keep: string[] | null): Marks {
    const marks = new Marks(files);
    if (!keep) return marks;
    for (const file of files) marks.set(file.id, "rejected");
    for (const id of keep) marks.set(id, "accepted");
    return marks;
  }

  of(partId: string): Mark | undefined {
    return this.#marks.get(partId);
  }

  /** `id` is a hunk's or a file's. */
  set(id: string, mark: Mark | undefined): void {
    const file = this.#files.find((candidate) => candidate.id === id);
    for (const part of file ? partsOf(file) : [id]) this.#marks.set(part, mark);
  }

  /** What accepting a file accepts: not the hunks that were rejected, unless all of them were. */
  restOf(file: FilePreview): string[] {
    return this.isKept(file) ? partsOf(file).filter((part) => this.of(part) !== "rejected") : [file.id];
  }

  isKept(file: FilePreview): boolean {
    return partsOf(file).some((part) => this.of(part) !== "rejected");
  }

  isDecided(file: FilePreview): boolean {
    return partsOf(file).every((part) => this.of(part));
  }

  /** The ids for a decision's `keep`, or undefined when nothing was rejected. */
  kept(): string[] | undefined {
    if (!this.#files.flatMap(partsOf).some((part) => this.of(part) === "rejected")) return undefined;
    return this.#files.flatMap(partsOf).filter((part) => this.of(part) !== "rejected");
  }
}

function partsOf(file: FilePreview): string[] {
  return file.hunks.length > 0 ? file.hunks.map((hunk) => hunk.id) : [file.id];
}
