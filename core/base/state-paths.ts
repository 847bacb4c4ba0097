import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";

export interface Paths {
  stateRoot: string;
  configFile: string;
}

export function resolvePaths(env: NodeJS.ProcessEnv): Paths {
  const platform = envPaths("palyra", { suffix: "" });
  return {
    stateRoot: resolve(env.PALYRA_STATE_ROOT || platform.data),
    configFile: resolve(env.PALYRA_CONFIG || join(platform.config, "config.toml")),
  };
}

export function cacheFolder(): string {
  return envPaths("palyra", { suffix: "" }).cache;
}

/**
 * Whoever writes here decides what Palyra runs next. So it is in the default state folder: commands are often given the
 * temporary folder and `~/.cache`, and a state folder that the user names may have come from somebody else.
 */
export function codeCacheFolder(): string {
  return join(envPaths("palyra", { suffix: "" }).data, "code-cache");
}

/** Where a session's command output is kept when it is too long for the model. */
export function outputFolderOf({ stateRoot }: Paths, sessionId: string): string {
  return join(stateRoot, "output", sessionId);
}

/** Has a file for each sandboxed command that is yet to be checked. Its name starts with its owner's id and a dot. */
export function guardChecksFolder({ stateRoot }: Paths): string {
  return join(stateRoot, "guard-checks");
}

/** The folders of the user's own skills and commands. Those of other agents count, as the formats are the same. */
export function userSkillHomes({ configFolder, env }: { configFolder: string; env: NodeJS.ProcessEnv }): string[] {
  const home = env.HOME ?? homedir();
  return [configFolder, join(home, ".agents"), join(home, ".claude")];
}
