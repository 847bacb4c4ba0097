import { styleText } from "node:util";
import { printable } from "../../core/base/text.ts";
import { diffLines, type FilePreview } from "../../core/schema/file-preview.ts";

const STYLES = { heading: "bold", range: "cyan", added: "green", removed: "red" } as const;

/** Planned changes as a diff, in colour where `stream` is a terminal. */
export function renderDiff(files: FilePreview[], root: string, stream: NodeJS.WriteStream): string {
  return files
    .flatMap((file) => diffLines(file, root))
    .map(({ kind, text }) =>
      kind === "context" ? printable(text) : styleText(STYLES[kind], printable(text), { stream }),
    )
    .join("\n");
}
