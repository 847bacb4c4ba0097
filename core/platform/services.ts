import type { Clock } from "../base/clock.ts";
import type { Paths } from "../base/state-paths.ts";
import type { Settings } from "../schema/settings/settings.ts";
import type { Owners } from "./store/owners.ts";
import type { Store } from "./store/store.ts";

/** What a process shares among its features. */
export interface Services {
  store: Store;
  owners: Owners;
  paths: Paths;
  clock: Clock;
  env: NodeJS.ProcessEnv;
  settings(): Settings;
  /** Tells whoever asked for the work in hand why it is taking long. Absent where they cannot be reached. */
  notify?: (text: string) => void;
}
