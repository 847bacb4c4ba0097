import * as z from "zod";
import { approvalSettings } from "./approvals.ts";
import { archiveSettings } from "./archive.ts";
import { gatewaySettings } from "./gateway.ts";
import { hookSettings } from "./hooks.ts";
import { mcpSettings } from "./mcp.ts";
import { memorySettings } from "./memory.ts";
import { providerSettings } from "./providers.ts";
import { routineSettings } from "./routines.ts";
import { storeSettings } from "./store.ts";
import { workspaceSettings } from "./workspace.ts";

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
