import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";

/** What keeps a patch from being applied to the files as they are saved now, a line each. */
export async function obstaclesTo(connection: Connection, id: string): Promise<string[]> {
  try {
    await connection.call("executions.apply", { id, dry_run: true });
    return [];
  } catch (error) {
    // The way out that the agent names is a command for the terminal. Here it is a button.
    return failureOf(error)
      .message.split("\n")
      .filter((line) => !/^Nothing was changed, as |palyra routines continue/.test(line));
  }
}
