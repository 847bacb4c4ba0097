#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { codeCacheFolder } from "../core/base/state-paths.ts";
import { enableCodeCache, requireWarm } from "./code-cache.ts";

type Program = typeof import("./cli/program.ts");

void loadProgram().then(({ runCli }) => runCli(process.argv));

async function loadProgram(): Promise<Program> {
  const cacheFolder = codeCacheFolder();
  const isCaching = enableCodeCache(cacheFolder);
  // Only `acp` adds a cache of its own: its start-up is noticed, and it runs long enough to fill the cache.
  // Global flags may come before it. Another command with an argument `acp` only gains the cache.
  if (!isCaching || !process.argv.includes("acp", 2)) return import("./cli/program.ts");
  return requireWarm(fileURLToPath(new URL("program.js", import.meta.url)), cacheFolder) as Program;
}
