import type { OutputOf } from "../../core/operations.ts";
import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import { linkTo } from "../chat/tool-item.ts";

/** The way out that the agent names is a command for the terminal. Here it is a button. */
const CONFLICTS = /^Nothing was changed, .*? checkout\. (.*) To have the agent fit it in, /;

/** What keeps a patch from being applied to the files as they are saved now, one for each file. */
export async function obstaclesTo(connection: Connection, review: OutputOf<"executions.review">): Promise<string[]> {
  try {
    await connection.call("executions.apply", { id: review.id, dry_run: true });
    return [];
  } catch (error) {
    const { message } = failureOf(error);
    const listed = CONFLICTS.exec(message)?.[1];
    const paths = review.diff.flatMap(({ path, moved_from }) => [path, moved_from ?? path]);
    return listed
      ? splitAt(
          listed,
          paths.map((path) => `${linkTo(review.workspace, path).label}: `),
        )
      : [message];
  }
}

/** Over ACP, an error's lines arrive as one. */
function splitAt(text: string, starts: string[]): string[] {
  const start = new RegExp(starts.map((one) => one.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  return text
    .replace(start, "\n$&")
    .split("\n")
    .flatMap((line) => line.trim() || []);
}
