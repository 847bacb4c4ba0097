import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { gitBash, type Invocation, powerShell } from "./windows.ts";

export interface ShellProgram {
  /** For the model, which must know what syntax to write. */
  name: "bash" | "sh" | "PowerShell";
  /** The program and arguments that run `command`. */
  invocation(command: string): Invocation;
}

// Node's pipes are sockets, on which `> /dev/stderr` fails; `cat` puts a real pipe in between, and outlasts SIGTERM.
const THROUGH_A_PIPE = `trap '' TERM; exec > >(cat) 2>&1; trap - TERM; exec "$0" -c "$1" bash`;

export function shellProgram(env: NodeJS.ProcessEnv, platform = process.platform): ShellProgram {
  const bash = platform === "win32" ? gitBash(env) : bashCandidates(env).find(existsSync);
  if (bash) return { name: "bash", invocation: (command) => [bash, ["-c", THROUGH_A_PIPE, bash, command]] };
  if (platform !== "win32") return { name: "sh", invocation: (command) => ["/bin/sh", ["-c", command]] };
  return { name: "PowerShell", invocation: powerShell };
}

function bashCandidates(env: NodeJS.ProcessEnv): string[] {
  const folders = (env.PATH ?? "").split(delimiter).filter(Boolean);
  return ["/bin/bash", ...folders.map((folder) => join(folder, "bash"))];
}
