import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";

/** How to start `palyra`. */
export interface Launch {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

export interface Installation {
  /** The setting `palyra.path`. */
  override: string;
  bundledAgent: string;
  ripgrep: string | undefined;
  env: NodeJS.ProcessEnv;
}

export function launchOf({ override, bundledAgent, ripgrep, env: own }: Installation, args = ["acp"]): Launch {
  const env = ripgrep ? appendToPath(own, dirname(ripgrep)) : own;
  const program = expand(override) || bundledAgent;
  const script = scriptOf(program);
  if (!script) return { command: program, args, env };
  return { command: process.execPath, args: [script, ...args], env: { ...env, ELECTRON_RUN_AS_NODE: "1" } };
}

/** The `rg` that the editor searches with. Its package has another name since VS Code 1.122. */
export function editorRipgrep(appRoot: string): string | undefined {
  const name = process.platform === "win32" ? "rg.exe" : "rg";
  const folders = ["ripgrep/bin", `ripgrep-universal/bin/${process.platform}-${process.arch}`];
  return ["node_modules", "node_modules.asar.unpacked"]
    .flatMap((modules) => folders.map((folder) => join(appRoot, modules, "@vscode", folder, name)))
    .find((path) => existsSync(path));
}

/** Windows' "Copy as path" adds quotes. */
function expand(setting: string): string {
  const path = setting.trim().replace(/^"(.*)"$/, "$1");
  return /^~[\\/]/.test(path) ? join(homedir(), path.slice(2)) : path;
}

/** Node starts a `.cmd` only through a shell, so npm's launcher is replaced by the script that it launches. */
function scriptOf(program: string): string | undefined {
  if (/\.cmd$/i.test(program)) return join(dirname(program), "node_modules", "palyra", "dist", "palyra.js");
  return /\.[cm]?js$/i.test(program) ? program : undefined;
}

function appendToPath(env: NodeJS.ProcessEnv, folder: string): NodeJS.ProcessEnv {
  // Windows spells it "Path", and a copy of the environment minds letter case.
  const name = Object.keys(env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  return { ...env, [name]: env[name] ? env[name] + delimiter + folder : folder };
}
