import { printable } from "../../../core/base/text.ts";
import { describeFiles, type PatchResult } from "../../../core/schema/workspace/result.ts";
import { renderDiff } from "../diff.ts";
import { shortId } from "../output.ts";

export function describeInit({ id, files_touched, notes, diff }: PatchResult): string {
  const changes = diff ? renderDiff(diff, process.cwd(), process.stdout) : printable(describeFiles(files_touched));
  const summary = id ? `To undo: palyra patch undo ${shortId(id)}` : "Nothing was written.";
  return [changes, ...notes.map(printable), summary].filter(Boolean).join("\n");
}
