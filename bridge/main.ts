#!/usr/bin/env node
import module from "node:module";
import { fileURLToPath } from "node:url";
import { requireWarm } from "./code-cache.ts";

type Program = typeof import("./cli/program.ts");

// Node 22 and later keep the compiled code of what loads after this, which shortens every later start.
module.enableCompileCache?.();
void loadProgram().then(({ runCli }) => runCli(process.argv));

/** Somebody is waiting for each editor's agent, and it is there for long enough to repay saving its code. */
async function loadProgram(): Promise<Program> {
  const cacheFolder = process.argv[2] === "acp" && module.getCompileCacheDir?.();
  if (!cacheFolder) return import("./cli/program.ts");
  return requireWarm(fileURLToPath(new URL("program.js", import.meta.url)), cacheFolder) as Program;
}
