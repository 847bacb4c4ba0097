import * as z from "zod";
import { approvalSettings } from "../approvals/settings.ts";
import { archiveSettings } from "../archive/settings.ts";
import { hookSettings } from "../hooks/settings.ts";
import { mcpSettings } from "../mcp/settings.ts";
import { memorySettings } from "../memory/settings.ts";
import { providerSettings } from "../providers/settings.ts";
import { gatewaySettings } from "../remote/settings.ts";
import { routineSettings } from "../routines/settings.ts";
import { storeSettings } from "../store/settings.ts";
import { workspaceSettings } from "../workspace/settings.ts";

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
