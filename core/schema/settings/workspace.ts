import * as z from "zod";

export const MIB = 1024 * 1024;
/** Patches and files are held in memory whole, so no setting may go above this. */
const LARGEST_LIMIT_MIB = 128;

const mebibytes = z.number().positive().max(LARGEST_LIMIT_MIB);

export const workspaceSettings = {
  patches: z
    .strictObject({
      max_patch_mib: mebibytes.default(8),
      max_files: z.int().min(1).default(1000),
      max_file_mib: mebibytes.default(16),
    })
    .prefault({}),
  checkpoints: z
    .strictObject({
      commands: z.boolean().default(true),
      max_file_mib: mebibytes.default(4),
      max_files: z.int().min(1).default(100_000),
      max_workspace_mib: z.number().positive().default(1024),
      keep_days: z.number().positive().max(36_500).default(14),
    })
    .prefault({}),
};
