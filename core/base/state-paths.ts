import { homedir } from "node:os";
import { join, resolve } from "node:path";

export interface Paths {
  stateRoot: string;
  configFile: string;
}

export function resolvePaths(env: NodeJS.ProcessEnv): Paths {
  const platform = defaultFolders();
  return {
    stateRoot: resolve(env.PALYRA_STATE_ROOT || platform.data),
    configFile: resolve(env.PALYRA_CONFIG || join(platform.config, "config.toml")),
  };
}

export function cacheFolder(): string {
  return defaultFolders().cache;
}

/**
 * Whoever writes here decides what Palyra runs next. So it is in the default state folder: commands are often given the
 * temporary folder and `~/.cache`, and a state folder that the user names may have come from somebody else.
 */
export function codeCacheFolder(): string {
  return join(defaultFolders().data, "code-cache");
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

/** Where each system expects a program's files. On Linux, that is the XDG Base Directory Specification. */
function defaultFolders(): { data: string; config: string; cache: string } {
  const { env, platform } = process;
  const inHome = (path: string): string => join(homedir(), path);
  if (platform === "darwin") {
    return {
      data: inHome("Library/Application Support/palyra"),
      config: inHome("Library/Preferences/palyra"),
      cache: inHome("Library/Caches/palyra"),
    };
  }
  if (platform === "win32") {
    const local = env.LOCALAPPDATA || inHome("AppData/Local");
    return {
      data: join(local, "palyra/Data"),
      config: join(env.APPDATA || inHome("AppData/Roaming"), "palyra/Config"),
      cache: join(local, "palyra/Cache"),
    };
  }
  return {
    data: join(env.XDG_DATA_HOME || inHome(".local/share"), "palyra"),
    config: join(env.XDG_CONFIG_HOME || inHome(".config"), "palyra"),
    cache: join(env.XDG_CACHE_HOME || inHome(".cache"), "palyra"),
  };
}
