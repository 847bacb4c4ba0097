import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { CloneRecord, Dependency } from "../../base/clone-record.ts";
import { contains } from "../../base/paths.ts";
import type { PolicyRule } from "../policy/policy.ts";
import type { Launch } from "./launch.ts";

const PYTHON_PROJECT = ["pyproject.toml", "setup.py", "setup.cfg"];
const REMOVES = /\b(rm|rmdir|rimraf|mv|venv|virtualenv)\b/;

/**
 * Whether this command needs a real copy of a dependency in the place of its overlay. A mount point cannot be removed
 * or renamed, and a rule can hide or lock only what exists outside the sandbox.
 */
export function needsCopy({ path }: Dependency, command: string, rules: PolicyRule[]): boolean {
  const name = basename(path);
  const isNamed = command.split(/[\s;&|"'()]+/).some((word) => basename(word) === name);
  const isRemoved = (isNamed && REMOVES.test(command)) || /\bgit clean\b|\buv venv\b/.test(command);
  return isRemoved || rules.some(({ effect, pattern }) => effect === "deny" && pattern.includes(name));
}

/**
 * A Python environment outside the project may have an editable install of the user's checkout. So in the sandbox,
 * the checkout's folders and modules lead to the clone's.
 */
export function redirectCheckout({ view, place }: Launch, { root, checkout }: CloneRecord): void {
  const isPython = [root, place.root].some((folder) => PYTHON_PROJECT.some((name) => existsSync(join(folder, name))));
  if (!isPython || contains(checkout, root)) return;
  view.hide(checkout);
  for (const entry of readdirSync(root, { withFileTypes: true })) {
    const isImportable = entry.isDirectory() ? !entry.name.startsWith(".") : entry.name.endsWith(".py");
    if (isImportable) view.links.set(join(checkout, entry.name), join(root, entry.name));
  }
}
