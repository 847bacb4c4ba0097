import { assertFolder } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import { hostRules } from "../approvals/evaluate.ts";
import { effectOn } from "../policy/host-permissions.ts";
import { findRegistries, type Registry } from "./find.ts";

/** Nobody reads a longer list before saying yes. */
const MAX_OFFERED = 20;

/** The project's registries that no rule allows or denies yet. */
export async function registriesToOffer(services: Services, cwd: string): Promise<Registry[]> {
  assertFolder(cwd);
  // Host rules are for the sandbox.
  if (process.platform !== "linux" && process.platform !== "darwin") return [];
  const rules = await hostRules(services, { cwd, chosenMode: () => "auto" });
  const undecided = findRegistries(cwd, services.env).filter(({ host }) => {
    const { hostname, port } = new URL(`https://${host}`);
    return effectOn({ hostname, port: Number(port || 443) }, rules) === undefined;
  });
  return undecided.slice(0, MAX_OFFERED);
}
