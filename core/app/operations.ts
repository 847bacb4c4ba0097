import type * as z from "zod";
import { PalyraError, validate } from "../base/errors.ts";
import type { Operation, OperationContext } from "../platform/operation.ts";
import { assertAccess, assertReach } from "../services/sessions/access.ts";

/** The module behind each first word of an operation's name. It loads on first use and exports only operations. */
const modules = {
  approvals: () => import("../services/approvals/operations.ts"),
  auth: () => import("../services/models/auth/operations.ts"),
  automations: () => import("../features/routines/catalogue-operations.ts"),
  budgets: () => import("../services/budgets/budget-operations.ts"),
  cases: () => import("../features/cases/operations.ts"),
  channels: () => import("../features/channels/operations.ts"),
  config: () => import("../services/settings/operations.ts"),
  db: () => import("../features/archive/operations.ts"),
  devices: () => import("../features/devices/operations.ts"),
  doctor: () => import("./doctor/operations.ts"),
  executions: () => import("../features/routines/executions/operations.ts"),
  gateway: () => import("../features/remote/operations.ts"),
  mcp: () => import("../agent/mcp/operations.ts"),
  memory: () => import("../services/memory/operations.ts"),
  models: () => import("../services/models/operations.ts"),
  nodes: () => import("../features/devices/node-operations.ts"),
  pairing: () => import("../features/devices/pairing-operations.ts"),
  patches: () => import("../services/workspace/operations.ts"),
  modes: () => import("../services/approvals/mode-operations.ts"),
  routines: () => import("../features/routines/operations.ts"),
  runs: () => import("../agent/loop/operations.ts"),
  secrets: () => import("../features/routines/secret-operations.ts"),
  sessions: () => import("../services/sessions/operations.ts"),
  skills: () => import("../features/routines/skill-operations.ts"),
  status: () => import("../features/routines/overview-operations.ts"),
  store: () => import("../platform/store/operations.ts"),
  tasks: () => import("../features/routines/tasks/operations.ts"),
  trust: () => import("../services/settings/trust-operations.ts"),
  usage: () => import("../services/usage/operations.ts"),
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
