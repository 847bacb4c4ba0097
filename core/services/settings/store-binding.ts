import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { BindingName } from "../../schema/settings/store.ts";

/** Whose store it is. It is in the file, so that a backup carries it too. */
export const StoreBinding = z.object({ project: BindingName, environment: BindingName });
export type StoreBinding = z.infer<typeof StoreBinding>;

export function readBinding(store: Store): StoreBinding | "malformed" | null {
  const [row, ...more] = store.all("SELECT project, environment FROM store_binding");
  if (!row) return null;
  return (more.length === 0 && StoreBinding.safeParse(row).data) || "malformed";
}

export function writeBinding(store: Store, binding: StoreBinding | null): void {
  store.run("DELETE FROM store_binding");
  const sql = "INSERT INTO store_binding (project, environment) VALUES (?, ?)";
  if (binding) store.run(sql, binding.project, binding.environment);
}

export function nameOf({ project, environment }: Partial<StoreBinding>): string {
  return `project "${project ?? ""}", environment "${environment ?? ""}"`;
}

/** What this process says that it is part of. */
export function identityOf(services: Services): Partial<StoreBinding> {
  const { env } = services;
  const configured = services.settings().store;
  return {
    project: BindingName.safeParse(env.PALYRA_PROJECT).data ?? configured?.project,
    environment: BindingName.safeParse(env.PALYRA_ENVIRONMENT).data ?? configured?.environment,
  };
}

/** A process that does not say what it is counts as another's. */
export function assertBinding(services: Services): void {
  const { store } = services;
  const bound = readBinding(store);
  if (!bound) return;
  if (bound === "malformed") {
    throw new PalyraError(
      "precondition",
      `The binding of ${store.file} is malformed. Run: palyra store binding clear --malformed`,
    );
  }
  const own = identityOf(services);
  if (nameOf(own) === nameOf(bound)) return;
  const said = own.project || own.environment ? `is of ${nameOf(own)}` : "names none";
  const wayOut = "Set PALYRA_PROJECT and PALYRA_ENVIRONMENT, or use another state root.";
  throw new PalyraError(
    "precondition",
    `${store.file} is bound to ${nameOf(bound)}, and this process ${said}. ${wayOut}`,
  );
}
