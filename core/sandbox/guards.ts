import type { Dirent } from "node:fs";
import { GUARDED_NAMES, guardsAt } from "../approvals/policy/guards.ts";
import { exists, realPath } from "../approvals/shell/disk.ts";
import type { AfterCommand, Launch } from "./launch.ts";

/** Keeps commands from changing what decides Palyra's rights, or what git runs. */
export class SandboxGuards {
  async prepare({ view, place, roots, survey }: Launch): Promise<AfterCommand> {
    const found = roots.flatMap((root) => survey.find(root, isGuardedName).matches);
    const named = [...(await guardsAt(place)).paths.keys()];
    for (const path of [...named, ...found].map((each) => realPath(each)).filter(exists)) view.lock(path);
    return async () => [];
  }
}

function isGuardedName(_: string, { name }: Dirent): boolean {
  return GUARDED_NAMES.has(name.toLowerCase());
}
