import * as z from "zod";
import { pageOf } from "../../base/page.ts";
import { assertFolder } from "../../base/project.ts";
import { operation } from "../../platform/operation.ts";
import { Check } from "../../schema/check.ts";

export const check = operation({
  name: "doctor.check",
  access: "local",
  input: z.object({ cwd: z.string() }),
  output: pageOf(Check),
  async run(context, { cwd }) {
    const { runChecks } = await import("./checks.ts");
    return { items: await runChecks(context, cwd), next: null };
  },
});

/** Why this folder's commands cannot be sandboxed, and what to change. Null if they can. */
export const sandbox = operation({
  name: "doctor.sandbox",
  access: "operator",
  reach: { cwd: "folder" },
  input: z.object({ cwd: z.string() }),
  output: z.object({ problem: z.string().nullable() }),
  async run(context, { cwd }) {
    assertFolder(cwd);
    const { sandboxProblem } = await import("../../services/sandbox/availability.ts");
    return { problem: (await sandboxProblem(context, { cwd }, context.settings())) ?? null };
  },
});

/** Fails, with the way out, unless the model answers a real request. */
export const test = operation({
  name: "doctor.test_model",
  access: "operator",
  reach: {},
  input: z.object({ model: z.string().optional() }),
  output: z.object({ model: z.string() }),
  async run(context, { model }) {
    const { testModel } = await import("./test-model.ts");
    return { model: await testModel(context, model) };
  },
});
