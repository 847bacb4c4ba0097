import type { Server } from "node:net";
import type { CloneRecord } from "../../base/clone-record.ts";
import type { Destination } from "../../base/http/address.ts";
import type { Child } from "../../base/processes/child.ts";
import type { Services } from "../../platform/services.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import type { SavedGit } from "../../schema/workspace/git-change.ts";
import type { Place } from "../policy/place.ts";
import type { PathRules } from "./path-rules.ts";
import type { Survey } from "./survey.ts";
import type { View } from "./view.ts";

/** One command on its way into the sandbox. Each step of the set-up adds to its `view` and its `env`. */
export interface Launch {
  command: string;
  services: Services;
  settings: Settings;
  place: Place;
  /** The workspace's roots, with their links resolved. */
  roots: string[];
  /** The user's own checkout, which is not the workspace where that is a routine's clone. */
  project: string;
  isCheck?: boolean;
  /** Set if the workspace is in a clone. */
  clone?: CloneRecord;
  rules: PathRules;
  survey: Survey;
  /** For Palyra's own files, which last as long as the session's sandbox. No command can see it. */
  privateFolder: string;
  view: View;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  /** Filled in once the command has ended. */
  savedGit: SavedGit[];
}

/** Runs once a command and all that it started have ended. Returns what the model and the user must be told. */
export type AfterCommand = () => Promise<string[]>;

/** What the operating system gives a session's sandbox. */
export interface Backend {
  /** The port of Palyra's proxy, as commands see it. */
  proxyPort: number;
  /** Settles once the sandbox and its folder are gone. */
  ended: Promise<unknown>;
  start(launch: Launch): Child;
  /** Makes the servers inside reachable from the host's loopback. Gives the host's port for each port inside. */
  forwardPorts(): Promise<Map<number, number>>;
  /** Makes these servers on the host's loopback, and no others, reachable at the same addresses inside. */
  relayToHost(services: Destination[]): Promise<void>;
}

export interface BackendOptions {
  /** The session's folder, which exists. The backend removes it at its end, even if Palyra is killed. */
  folder: string;
  privateFolder: string;
  proxy: Server;
  /** With a PATH that finds nothing in the workspace. */
  env: NodeJS.ProcessEnv;
  /** Ends the sandbox. */
  signal: AbortSignal;
}
