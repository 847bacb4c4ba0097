import type * as z from "zod";
import { assertAccess, assertReach } from "./access.ts";
import { PalyraError, validate } from "./errors.ts";
import type { Operation, OperationContext } from "./operation.ts";

/** The module behind each first word of an operation's name. It loads on first use and exports only operations. */
const modules = {
  approvals: () => import("./approvals/operations.ts"),
  auth: () => import("./auth/operations.ts"),
  automations: () => import("./routines/catalogue-operations.ts"),
  budgets: () => import("./usage/budget-operations.ts"),
  cases: () => import("./cases/operations.ts"),
  channels: () => import("./channels/operations.ts"),
  config: () => import("./config/operations.ts"),
  db: () => import("./archive/operations.ts"),
  devices: () => import("./devices/operations.ts"),
  doctor: () => import("./doctor/operations.ts"),
  executions: () => import("./routines/executions/operations.ts"),
  gateway: () => import("./remote/operations.ts"),
  mcp: () => import("./mcp/operations.ts"),
  memory: () => import("./memory/operations.ts"),
  models: () => import("./providers/operations.ts"),
  nodes: () => import("./devices/node-operations.ts"),
  pairing: () => import("./devices/pairing-operations.ts"),
  patches: () => import("./workspace/operations.ts"),
  modes: () => import("./approvals/mode-operations.ts"),
  routines: () => import("./routines/operations.ts"),
  runs: () => import("./runs/operations.ts"),
  secrets: () => import("./routines/secret-operations.ts"),
  sessions: () => import("./sessions/operations.ts"),
  skills: () => import("./routines/skill-operations.ts"),
  store: () => import("./store/operations.ts"),
  trust: () => import("./config/trust-operations.ts"),
  usage: () => import("./usage/operations.ts"),
};

type ExportsOf<Module> = Module extends unknown ? Module[keyof Module] : never;
type Declared = ExportsOf<Awaited<ReturnType<(typeof modules)[keyof typeof modules]>>>;

export type OperationName = Declared["name"];
export type InputOf<Name extends OperationName> = z.input<Extract<Declared, { name: Name }>["input"]>;
export type OutputOf<Name extends OperationName> = z.output<Extract<Declared, { name: Name }>["output"]>;

export async function callOperation(context: OperationContext, name: string, input: unknown): Promise<unknown> {
  const declared = await findOperation(name);
  assertAccess(context.caller, declared.access ?? "local", name);
  const checked = validate(declared.input, input, name);
  await assertReach(context, declared.reach ?? {}, checked as Record<string, unknown>);
  return declared.run(context, checked);
}

export async function allOperations(): Promise<Operation[]> {
  const loaded: object[] = await Promise.all(Object.values(modules).map((load) => load()));
  return loaded.flatMap((module) => Object.values(module) as Operation[]);
}

export async function findOperation(name: string): Promise<Operation> {
  const load = Object.entries(modules).find(([word]) => name.startsWith(`${word}.`))?.[1];
  const candidates: Operation[] = load ? Object.values(await load()) : [];
  const declared = candidates.find((candidate) => candidate.name === name);
  if (!declared) throw new PalyraError("unsupported", `There is no operation "${name}".`);
  return declared;
}
