import * as z from "zod";
import { approvalSettings } from "./approvals.ts";
import { archiveSettings } from "./archive.ts";
import { hookSettings } from "./hooks.ts";
import { mcpSettings } from "./mcp.ts";
import { providerSettings } from "./providers.ts";
import { routineSettings } from "./routines.ts";
import { storeSettings } from "./store.ts";
import { workspaceSettings } from "./workspace.ts";

const Fraction = z.number().min(0).max(1);

const memorySettings = {
  memory: z
    .strictObject({
      auto_inject: z.boolean().default(false),
      inject_min_score: Fraction.default(0.35),
      inject_max_tokens: z.int().min(100).max(100_000).default(1000),
      embedding_model: z.string().trim().min(1).optional(),
      embedding_min_similarity: Fraction.default(0.3),
      embedding_timeout_seconds: z.number().positive().max(3600).default(10),
    })
    .prefault({}),
};

export const gatewaySettings = {
  gateway: z
    .strictObject({
      /** Of the gateway that commands use, in place of running in their own process. */
      url: z.string().trim().optional(),
      ca_file: z.string().trim().optional(),
      /** For a gateway that runs here: how many calls one token may have open. */
      max_streams: z.int().min(1).default(1000),
      /** How long a worker may be silent before its runs are taken from it. */
      worker_lease_seconds: z.number().min(1).max(3600).default(30),
    })
    .prefault({}),
};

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
  verify: z
    .strictObject({
      commands: z.array(z.string().trim().min(1)).default([]),
      /** How many times a failure goes back to the model. */
      rounds: z.int().min(0).max(20).default(3),
      /** For each command. */
      timeout_seconds: z.number().positive().max(86_400).default(900),
    })
    .prefault({}),
});
export type Settings = z.output<typeof Settings>;
