import { startOf } from "../../base/cut.ts";
import { displayPath } from "../../base/paths.ts";
import { subtract } from "../../base/subtract.ts";
import type { Workspace } from "../../services/workspace/workspace.ts";
import type { ToolResult } from "./tool.ts";

const MAX_PROBLEMS = 20;

/** Runs an edit, and adds to its result the problems that the editor newly finds in `paths`. */
export async function withNewProblems(
  { editor, root }: Workspace,
  paths: string[],
  edit: () => Promise<ToolResult>,
): Promise<ToolResult> {
  if (!editor?.problems) return edit();
  // The edit's result matters more than these remarks on it, so an editor that fails here is only left out.
  const before = await editor.problems(paths, false).catch(() => undefined);
  const result = await edit();
  if (!before || result.failed) return result;
  const after = await editor.problems(paths, true).catch(() => []);
  // Lines move with an edit, so a problem is known by its file and its message.
  const added = subtract(after, before, ({ path, message }) => `${path}\n${message}`);
  if (added.length === 0) return result;

  const lines = added
    .slice(0, MAX_PROBLEMS)
    .map(
      ({ path, line, severity, message }) =>
        `${displayPath(root, path)}:${line}: ${severity}: ${startOf(message, 500)}`,
    );
  if (added.length > MAX_PROBLEMS) lines.push(`[and ${added.length - MAX_PROBLEMS} more]`);
  return { ...result, output: `${result.output}\nThe editor reports new problems:\n${lines.join("\n")}` };
}
