import type * as z from "zod";
import type { Access, Caller } from "../schema/caller.ts";
import type { ProtocolAdapters } from "../schema/protocol-adapters.ts";
import type { Services } from "./services.ts";

/** All that is needed to act in somebody's name. */
export interface CallerContext extends Services {
  caller: Caller;
}

export interface OperationContext extends CallerContext {
  adapters?: ProtocolAdapters;
  // Not the class, which would bring the whole engine into the type check of the viewer's page.
  scheduler(): Promise<{ tick(): Promise<string[]>; adopt(id: string): void; runTasks(runner: string): Promise<void> }>;
}

export type Reachable = "folder" | "session" | "run" | "approval";

/**
 * The input fields that name something in a folder, as in `{ cwd: "folder", id: "session" }`, or `{}` for none. A remote
 * caller is refused unless each is in one of the gateway's workspaces. An operation that lists or adds up must also
 * leave out the rest itself, with the conditions in `remote-scope.ts`.
 */
export type RemoteScope<Input> = { [Field in keyof Input]?: Reachable };

/** Access is `local` by default. An operation that others may call must say what it reaches. */
type Exposure<Input> =
  | { access?: "local"; reach?: never }
  | { access: Exclude<Access, "local" | "worker">; reach: RemoteScope<Input> };

export type Operation<Name extends string = string, Input extends z.ZodType = z.ZodType, Output = unknown> = {
  name: Name;
  input: Input;
  output: z.ZodType<Output>;
  run(context: OperationContext, input: z.output<Input>): NoInfer<Output> | Promise<NoInfer<Output>>;
} & Exposure<NoInfer<z.output<Input>>>;

/** Declares an operation. Exporting it from a module that `operations.ts` lists serves it on every way in. */
export function operation<const Name extends string, Input extends z.ZodType, Output>(
  declaration: Operation<Name, Input, Output>,
): Operation<Name, Input, Output> {
  return declaration;
}
