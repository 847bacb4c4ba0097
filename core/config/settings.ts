import { statSync } from "node:fs";
import * as z from "zod";
import { approvalSettings } from "../approvals/settings.ts";
import { archiveSettings } from "../archive/settings.ts";
import { validate } from "../errors.ts";
import { hookSettings } from "../hooks/settings.ts";
import { mcpSettings } from "../mcp/settings.ts";
import { memorySettings } from "../memory/settings.ts";
import { providerSettings } from "../providers/settings.ts";
import { gatewaySettings } from "../remote/settings.ts";
import { routineSettings } from "../routines/settings.ts";
import { storeSettings } from "../store/settings.ts";
import { workspaceSettings } from "../workspace/settings.ts";
import { parseToml, readSettingsText } from "./toml-file.ts";

export const Settings = z.strictObject({
  ...providerSettings,
  ...workspaceSettings,
  ...approvalSettings,
  ...mcpSettings,
  ...hookSettings,
  ...memorySettings,
  ...gatewaySettings,
  ...routineSettings,
  ...storeSettings,
  ...archiveSettings,
  compaction: z.strictObject({ auto: z.boolean().default(true) }).prefault({}),
  max_steps: z.int().min(1).default(500),
  shell: z
    .strictObject({
      timeout_seconds: z.number().positive().max(86_400).default(120),
      pass_env: z.array(z.string()).default([]),
    })
    .prefault({}),
});
export type Settings = z.output<typeof Settings>;

/** The coarsest file systems keep times to two seconds, so a file that is younger could change and look the same. */
const SETTLED_MS = 2000;

let last: { text: string; settings: Readonly<Settings>; stamp: string | undefined } | undefined;

/** Looks at the file each time, so that an edit needs no restart, and parses it again only when it has changed. */
export function loadSettings(file: string): Readonly<Settings> {
  const stamp = stampOf(file);
  if (stamp !== undefined && stamp === last?.stamp) return last.settings;
  const text = readSettingsText(file);
  const settings = last?.text === text ? last.settings : validate(Settings, parseToml(text, file), file);
  last = { text, settings, stamp };
  return settings;
}

/** Undefined where only reading the file can tell whether it has changed. */
function stampOf(file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return `${file} is absent`;
    const isSettled = stats.isFile() && Date.now() - stats.ctimeMs > SETTLED_MS;
    return isSettled ? `${file} ${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
  } catch {
    return undefined;
  }
}
