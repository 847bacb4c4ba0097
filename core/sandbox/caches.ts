import { createHash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../config/paths.ts";
import { realLocation } from "../workspace/paths.ts";
import type { Launch } from "./launch.ts";

/** Each variable that moves a tool's cache, with the folder that it gets. */
const CACHES = {
  XDG_CACHE_HOME: "xdg",
  npm_config_cache: "npm",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  GOMODCACHE: "go-modules",
  GOCACHE: "go-build",
};

/** Gives package managers caches of the project's own. A shared one would let a command change what runs elsewhere. */
export function provideCaches({ project, view, env }: Launch): void {
  const name = createHash("sha256").update(project).digest("hex").slice(0, 16);
  const folder = join(realLocation(cacheFolder()), "projects", name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  view.set(folder, "write");
  for (const [variable, subfolder] of Object.entries(CACHES)) env[variable] = join(folder, subfolder);
}
