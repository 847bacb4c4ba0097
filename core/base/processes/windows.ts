import { existsSync } from "node:fs";
import { win32 } from "node:path";

export type Invocation = [program: string, args: string[]];

/** The exit code where there is no such program, on every system. */
export const NOT_FOUND = 127;

type Exists = (path: string) => boolean;

function foldersOnPath(env: NodeJS.ProcessEnv): string[] {
  const folders = (variableInAnyCase(env, "PATH") ?? "").split(";").map((folder) => folder.replaceAll('"', ""));
  return folders.filter((folder) => win32.isAbsolute(folder));
}

export function systemProgram(env: NodeJS.ProcessEnv, name: string): string {
  return win32.join(variableInAnyCase(env, "SYSTEMROOT") ?? "C:\\Windows", "System32", name);
}

/** Given a bare name, Windows looks in the working folder first, where a repository can hold a `git.exe` of its own. */
export function foundOnPath(
  [program, args]: Invocation,
  env: NodeJS.ProcessEnv,
  exists: Exists = existsSync,
): Invocation {
  if (/[\\/]/.test(program)) return [program, args];
  const names = /\.(com|exe)$/i.test(program) ? [program] : [`${program}.com`, `${program}.exe`];
  const found = foldersOnPath(env)
    .flatMap((folder) => names.map((name) => win32.join(folder, name)))
    .find((path) => exists(path));
  return found ? [found, args] : [systemProgram(env, "cmd.exe"), ["/d", "/c", "exit", String(NOT_FOUND)]];
}

/** The bash on PATH is WSL's, which sees other files. Git's is found from git.exe, in `cmd` or in `mingw64\bin`. */
export function gitBash(env: NodeJS.ProcessEnv, exists: Exists = existsSync): string | undefined {
  return foldersOnPath(env)
    .filter((folder) => exists(win32.join(folder, "git.exe")))
    .flatMap((folder) => ["..", "../.."].map((up) => win32.join(folder, up, "bin", "bash.exe")))
    .find((path) => exists(path));
}

/** PowerShell prints in the console's code page otherwise. Constrained language mode refuses the assignment. */
const PRINT_UTF8 = "try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}";
/** These are errors after any other statement. */
const MUST_COME_FIRST = /^[ \t]*(using\s+(namespace|module|assembly)\b|param\s*\()/im;

/** Without the profile, which may print. */
export function powerShell(command: string): Invocation {
  const script = MUST_COME_FIRST.test(command) ? command : `${PRINT_UTF8}\n${command}`;
  return ["powershell.exe", ["-NoProfile", "-NonInteractive", "-Command", script]];
}

/** Windows, npm and Yarn ignore letter case in these names. A copy of `process.env` does not. */
export function variableInAnyCase(env: NodeJS.ProcessEnv, name: string): string | undefined {
  return Object.entries(env).find(([each]) => each.toLowerCase() === name.toLowerCase())?.[1];
}
