import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { RealPaths } from "../../base/disk.ts";
import { withSafePath } from "../../base/paths.ts";
import { userSkillHomes } from "../../base/state-paths.ts";
import { toolEnvironment } from "../../platform/environment.ts";
import type { Services } from "../../platform/services.ts";
import { projectFolder, type RunContext } from "../../schema/run-policy.ts";
import type { Settings } from "../../schema/settings/settings.ts";

/** Where an action happens. Paths have their links resolved, except `cwd`. */
export interface Place {
  /** The workspace as the user spells it. */
  cwd: string;
  root: string;
  /** The workspace's additional directories. */
  others: string[];
  /** Folders that the model reads freely: the workspace, the user's skills, and its session's own. */
  readable: string[];
  /** Whether the workspace is a routine's clone, which holds none of the user's work. */
  isClone: boolean;
  home: string;
  stateRoot: string;
  configFile: string;
  /** For the programs that Palyra itself starts. */
  env: NodeJS.ProcessEnv;
}

/** Outside a run, as in `doctor`, only `cwd` is known. */
export type SessionFolders = Partial<RunContext> & { cwd: string };

export function placeOf({ env, paths }: Services, folders: SessionFolders, settings: Settings): Place {
  const { cwd, others = [], outputFolder, temporaryFolder } = folders;
  const own = [outputFolder, temporaryFolder].filter((folder) => folder !== undefined);
  const real = new RealPaths();
  const root = real.of(cwd);
  let safeEnv: NodeJS.ProcessEnv | undefined;
  const skills = userSkillHomes({ configFolder: dirname(paths.configFile), env }).map((home) => join(home, "skills"));
  return {
    cwd,
    root,
    others: others.map((folder) => real.of(folder)),
    readable: [cwd, ...others, ...skills, ...own].map((folder) => real.of(folder)),
    isClone: real.of(projectFolder(folders)) !== root,
    home: real.of(env.HOME ?? homedir()),
    stateRoot: real.of(paths.stateRoot),
    configFile: real.of(paths.configFile),
    // Most calls start no program, and checking each folder of PATH takes a while.
    get env() {
      return (safeEnv ??= others.reduce(withSafePath, toolEnvironment(env, settings, cwd)));
    },
  };
}
