import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { displayPath, resolvePath } from "../../base/paths.ts";
import { readText } from "../../services/workspace/buffers/view.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import { tool } from "./tool.ts";

const MAX_LINES = 2000;
export const MAX_LINE_LENGTH = 2000;
const MAX_CHARACTERS = 50_000;
const EMPTY = "(The file is empty.)";

export const readFile = tool({
  name: "read_file",
  description: `Read a text file, up to ${MAX_LINES} lines at a time. Each line comes after its number and a tab, which are not part of the file.`,
  canRunTogether: true,
  input: z.object({
    path: z.string().min(1),
    offset: z.coerce.number().min(0).optional().describe("First line, from 1"),
    limit: z.coerce.number().min(1).optional().describe("Number of lines"),
  }),
  plan({ path: given, offset, limit }, context) {
    const { workspace } = context;
    const path = resolvePath(workspace.root, given);
    return {
      title: `Read ${displayPath(workspace.root, path)}${offset ? ` from line ${offset}` : ""}`,
      action: { type: "read", how: "file", path },
      async execute() {
        // Masked before long lines are cut, which could leave half of a secret.
        const text = (await maskerOf(context)).mask(await readText(workspace, path));
        return { output: numberedLines(text, offset, limit) };
      },
    };
  },
});

/** A bounded run of `text`'s lines, which ends by saying how to get the rest. */
export function numberedLines(text: string, offset = 1, limit = MAX_LINES): string {
  if (text === "") return EMPTY;
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const first = Math.max(1, Math.floor(offset));
  if (first > lines.length) throw new PalyraError("invalid", `The file ends at line ${lines.length}.`);

  const shown: string[] = [];
  let characters = 0;
  for (const line of lines.slice(first - 1, first - 1 + Math.min(limit, MAX_LINES))) {
    const numbered = `${first + shown.length}\t${shortened(line)}`;
    characters += numbered.length + 1;
    if (characters > MAX_CHARACTERS) break;
    shown.push(numbered);
  }
  const next = first + shown.length;
  if (next <= lines.length) shown.push(`[Cut after line ${next - 1} of ${lines.length}. Go on with offset=${next}.]`);
  return shown.join("\n");
}

/** The inverse of `numberedLines`. A line that was shortened is undefined. Any other text gives nothing. */
export function parseNumberedLines(
  output: string,
): { first: number; lines: (string | undefined)[]; total: number } | undefined {
  if (output === EMPTY) return { first: 1, lines: [""], total: 1 };
  const rows = output.split("\n");
  const [, total] = /^\[Cut after line \d+ of (\d+)\./.exec(rows.at(-1) ?? "") ?? [];
  if (total) rows.pop();
  const first = Number.parseInt(output);
  if (rows.length === 0 || !rows.every((row, index) => row.startsWith(`${first + index}\t`))) return undefined;
  const lines = rows.map((row) => row.slice(row.indexOf("\t") + 1));
  return {
    first,
    lines: lines.map((line) => (line.length > MAX_LINE_LENGTH ? undefined : line)),
    total: total ? Number(total) : first + lines.length - 1,
  };
}

function shortened(line: string): string {
  if (line.length <= MAX_LINE_LENGTH) return line;
  // The first half of an emoji would reach the model as U+FFFD.
  const start = line.slice(0, MAX_LINE_LENGTH).replace(/[\ud800-\udbff]$/, "");
  return `${start} [${line.length - start.length} more characters cut; get them with sed and cut in the shell]`;
}
