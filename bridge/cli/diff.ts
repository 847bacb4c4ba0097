import { styleText } from "node:util";
import { printable } from "../../core/base/text.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import { headingOf, rangeOf } from "../../core/services/workspace/diff-lines.ts";

const COLOURS: Record<string, "green" | "red"> = { "+": "green", "-": "red" };

/** Planned changes as a diff, in colour where `stream` is a terminal. */
export function renderDiff(files: FilePreview[], root: string, stream: NodeJS.WriteStream): string {
  const paint = (style: "bold" | "cyan" | "green" | "red" | undefined, text: string): string =>
    style ? styleText(style, printable(text), { stream }) : printable(text);
  return files
    .flatMap((file) => [
      paint("bold", headingOf(file, root)),
      ...file.hunks.flatMap((hunk) => [
        paint("cyan", rangeOf(hunk)),
        ...hunk.lines.map((line) => paint(COLOURS[line.charAt(0)], line.replace(/\r$/, ""))),
      ]),
    ])
    .join("\n");
}
