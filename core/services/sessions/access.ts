import { PalyraError } from "../../base/errors.ts";
import type { OperationContext, RemoteScope } from "../../platform/operation.ts";
import { type Access, ACCESS_LEVELS, type Caller } from "../../schema/caller.ts";

/** `deed` opens the message, as in "Starting a run needs…". */
export function assertAccess({ access, principal, remote }: Caller, needed: Access, deed: string): void {
  if (remote && needed === "local") {
    const wayOut = "Run it on the gateway's own machine, with --gateway off.";
    throw new PalyraError("unsupported", `${deed} is not served through a gateway. ${wayOut}`);
  }
  if (ACCESS_LEVELS.indexOf(access) >= ACCESS_LEVELS.indexOf(needed)) return;
  throw new PalyraError("denied", `${deed} needs ${needed} access, and ${principal} lacks it.`);
}

/** Keeps a remote caller to the gateway's workspaces. Any other may name what it likes. */
export async function assertReach<Input extends Record<string, unknown>>(
  { store, caller }: Pick<OperationContext, "store" | "caller">,
  reach: RemoteScope<Input>,
  input: Input,
): Promise<void> {
  if (caller.remote) (await import("./remote-reach.ts")).assertWithinReach(store, reach, input);
}
