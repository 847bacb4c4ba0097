import { fileURLToPath } from "node:url";
import { toFailure } from "../../base/errors.ts";
import { displayPath, realLocation } from "../../base/paths.ts";
import { isFolder } from "../../base/project.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { readText } from "../../services/workspace/buffers/view.ts";
import { maskerOf, rootHolding, type WorkContext } from "../../services/workspace/workspace.ts";
import { numberedLines } from "../tools/read-file.ts";

/** Editors write a range as `#L10:20`, `#L10-L20`, `#L10-20` or `#10`, some with columns. */
const LINE_RANGE = /^#L?(\d+)(?:[C,]\d+)?(?:[-:]L?(\d+)(?:[C,]\d+)?)?$/i;

/** The lines that a link points at. Anything whose reading needs an approval stays a link, for the model to ask for. */
export async function readLinked(context: WorkContext, uri: string): Promise<string | undefined> {
  const { workspace } = context;
  if (!/^file:/i.test(uri)) return undefined;
  try {
    const url = new URL(uri);
    const path = fileURLToPath(url);
    const location = realLocation(path);
    if (!rootHolding(workspace, path) || isFolder(path)) return undefined;
    if ([path, location].some(isLikelySecret)) return undefined;

    const [, first, last = first] = LINE_RANGE.exec(url.hash) ?? [];
    const range = first ? [Number(first), Math.max(1, Number(last) - Number(first) + 1)] : [];
    const lines = numberedLines((await maskerOf(context)).mask(await readText(workspace, path)), ...range);
    return `The user points at ${displayPath(workspace.root, path)}:\n${lines}`;
  } catch (error) {
    return `The user points at ${uri}, which could not be read: ${toFailure(error).message}`;
  }
}
