import type { Caller } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";

/** What keeps a patch from being applied to the files as they are saved now. */
export function obstaclesTo(connection: Caller, { id }: { id: string }): Promise<string[]> {
  return connection.call("executions.conflicts", { id }).then(
    ({ conflicts }) => conflicts,
    (error: unknown) => [failureOf(error).message],
  );
}
