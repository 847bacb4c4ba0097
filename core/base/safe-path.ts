import { delimiter, isAbsolute } from "node:path";
import { isInside, realLocation } from "./paths.ts";

/** `env` with a PATH that finds no program in the workspace. The extension uses it too, so it knows no settings. */
export function withSafePath(env: NodeJS.ProcessEnv, workspace: string): NodeJS.ProcessEnv {
  const root = realLocation(workspace);
  const isSafe = (folder: string): boolean => isAbsolute(folder) && !isInside(root, realLocation(folder));
  // An empty PATH would mean the current folder.
  const safePath = (path = ""): string | undefined => path.split(delimiter).filter(isSafe).join(delimiter) || undefined;
  const entries = Object.entries(env).map(([name, value]) =>
    name.toUpperCase() === "PATH" ? [name, safePath(value)] : [name, value],
  );
  return Object.fromEntries(entries) as NodeJS.ProcessEnv;
}
