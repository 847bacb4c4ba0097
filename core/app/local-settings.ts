import { resolvePaths } from "../base/state-paths.ts";
import { loadSettings } from "../platform/config/load-settings.ts";
import type { Settings } from "../schema/settings/settings.ts";

/** This machine's settings, for work that needs no gateway. It opens no store. */
export function localSettings(env: NodeJS.ProcessEnv): Readonly<Settings> {
  return loadSettings(resolvePaths(env).configFile);
}
