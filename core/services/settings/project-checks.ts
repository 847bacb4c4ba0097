import { existsSync } from "node:fs";
import { join } from "node:path";
import { readSettingsText } from "../../base/whole-files.ts";
import { parseToml } from "../../platform/config/load-settings.ts";
import type { Services } from "../../platform/services.ts";
import { type Draft, draftChecks, findChecks, SETTINGS_FILE } from "./init.ts";
import { projectSettings } from "./project.ts";

/** How to get checks for a project that has none in force. Undefined where it has some. */
export function adviceOnChecks(services: Services, cwd: string): string | undefined {
  const { settings, ignored } = projectSettings(services, cwd);
  if (settings.verify.commands.length > 0) return undefined;
  if (ignored.includes("verify")) {
    return "The project's [verify] commands count once you trust its settings: palyra trust show, then palyra trust grant";
  }
  const found = findChecks(cwd);
  const flags = (found.length > 0 ? found : ["COMMAND"]).map((command) => `--verify "${command}"`).join(" ");
  const what = found.length > 0 ? "the checks that were found in this project" : "a check";
  return `To save ${what} as its [verify] commands: palyra init ${flags}`;
}

/** The patch that makes `commands` the project's checks, and keeps the rest of its settings as they are written. */
export async function checksPatch(cwd: string, commands: string[]): Promise<Draft> {
  const [{ patch: patchToml }, { createTwoFilesPatch }] = await Promise.all([
    import("@decimalturn/toml-patch"),
    import("diff"),
  ]);
  const file = join(cwd, SETTINGS_FILE);
  const before = readSettingsText(file).replaceAll("\r\n", "\n");
  const settings = parseToml(before, file) as { verify?: object };
  const edited = { ...settings, verify: { ...settings.verify, commands } };
  const rest = before.replace(`\n${draftChecks(cwd)}\n`, "");
  const after = patchToml(rest, edited, { inlineTableStart: 3, trailingNewline: 1 });
  const patch = createTwoFilesPatch(existsSync(file) ? SETTINGS_FILE : "/dev/null", SETTINGS_FILE, before, after);
  return { patch, isEmpty: after === before, notes: [] };
}
