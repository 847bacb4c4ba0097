import * as z from "zod";
import { RULE_KINDS, type RuleKind } from "../approval.ts";
import { Mode } from "../modes.ts";

const Texts = z.array(z.string().trim().min(1)).default([]);

/** Patterns, by the kind of rule. */
export const RuleTable = z
  .strictObject(Object.fromEntries(RULE_KINDS.map((kind) => [kind, Texts])) as Record<RuleKind, typeof Texts>)
  .prefault({});
export type RuleTable = z.output<typeof RuleTable>;

export const approvalSettings = {
  approvals: z
    .strictObject({
      default_mode: Mode.default("ask"),
      enable_full_access: z.boolean().default(false),
      allow: RuleTable,
      deny: RuleTable,
    })
    .refine((table) => table.default_mode !== "full-access" || table.enable_full_access, {
      path: ["default_mode"],
      error: "full-access also needs enable_full_access = true",
    })
    .prefault({}),
  sandbox: z.strictObject({ writable_paths: Texts, allowed_hosts: Texts }).prefault({}),
};
