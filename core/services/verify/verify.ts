import { posix } from "node:path";
import type { Services } from "../../platform/services.ts";
import { type CheckRun, NOT_VERIFIED, type Verification } from "../../schema/verification.ts";
import { conclusionOf, hasPassed } from "../../schema/verification-wording.ts";
import { appendAudit } from "../audit/log.ts";
import type { Base } from "../workspace/clones/base.ts";
import type { Change } from "../workspace/version.ts";
import { checkClone, runChecks, withCleanClone } from "./checks.ts";
import type { CheckContext } from "./context.ts";
import { checkChangesOf, findReversals, unchecked, withOriginalChecks } from "./originals.ts";
import { failureWithout, findOutsideFiles } from "./outside-files.ts";
import { findScripts } from "./scripts.ts";

const FAILURE_MARK = /\b(fail(ed|ure)?|not ok|error)\b|[✖✗×❯]/i;

const PROGRESS: Record<CheckRun["on"], string> = {
  base: "Running the checks on the base.",
  patch: "Running the checks on a clean copy with the patch.",
  originals: "Running the original checks on the patch.",
  new_tests: "Running the new tests on the base.",
};

/**
 * Decides what the checks say of a patch, and puts the receipt in the audit chain. It throws a `denied` error if they may
 * not run. `earlier` is a verification with the same base and commands, whose run on the base need not be repeated.
 */
export async function verifyPatch(
  context: CheckContext,
  base: Base,
  patch: Change[],
  commands: string[],
  earlier?: Verification,
): Promise<Verification> {
  if (commands.length === 0) return unchecked(patch);
  return withReceipt(context, await examine(context, base, patch, commands, earlier));
}

/** `verifyPatch` without the receipt, for a worker, whose gateway keeps the audit chain. */
export async function examine(
  context: CheckContext,
  base: Base,
  patch: Change[],
  commands: string[],
  earlier?: Verification,
): Promise<Verification> {
  const run = async (on: CheckRun["on"], changes: Change[]): Promise<CheckRun> => {
    context.notify?.(PROGRESS[on]);
    return { on, ...(await runChecks(context, base, changes, commands)) };
  };
  // It comes first, so that nothing which the patch's code leaves in a cache can change it.
  const onBase = earlier?.runs.find(({ on }) => on === "base") ?? (await run("base", []));
  const known = { ...NOT_VERIFIED, red_before: !onBase.passed };
  if (patch.length === 0) return { ...known, status: onBase.passed ? "none" : "failed", runs: [onBase] };

  context.notify?.(PROGRESS.patch);
  const { reversals, patched } = await withCleanClone(context, base, async (clone) => {
    const scripts = findScripts(clone.cwd, context.setup ? [context.setup, ...commands] : commands);
    const result = await checkClone(context, clone, patch, commands);
    return { reversals: findReversals(patch, scripts), patched: { on: "patch", ...result } as const };
  });
  const changes = checkChangesOf(reversals);
  if (!patched.passed) return { ...known, status: "failed", changes, runs: [onBase, patched] };
  const outside = patched.sandboxed ? [] : findOutsideFiles(context, base, patch);
  const failure = outside.length > 0 && (await failureWithout(context, base, patch, commands, outside));
  if (failure) return { ...known, status: "failed", changes, runs: [onBase, { on: "patch", ...failure }] };

  const runs: CheckRun[] = [patched];
  for (const original of withOriginalChecks(patch, reversals)) {
    const result = original.length > 0 ? await run("originals", original) : { ...onBase, on: "originals" as const };
    runs.push(result);
    if (!result.passed) return { ...known, status: "checks_changed", changes, runs: [onBase, ...runs] };
  }

  // A test inside a source file cannot be had without the change to that source.
  const tests = patch.filter(({ path, before, after }) =>
    reversals.some((each) => each.path === path && each.kind === "test" && each.original === before && after),
  );
  const onlyTests = tests.length > 0 && tests.length < patch.length ? [await run("new_tests", tests)] : [];
  const evidence = onlyTests.flatMap((result) => failingTests(tests, result, onBase));
  const red_before = known.red_before || evidence.length > 0;
  return { ...known, status: "verified", red_before, changes, evidence, runs: [onBase, ...onlyTests, ...runs] };
}

export function withReceipt(
  { services, project, origin = {} }: { services: Services } & Pick<CheckContext, "project" | "origin">,
  verification: Verification,
): Verification {
  const { status, red_before, changes, evidence } = verification;
  const runs = verification.runs.map(({ checks, ...run }) => ({
    ...run,
    checks: checks.map(({ command, exit_code }) => ({ command, exit_code })),
  }));
  const receipt = appendAudit(
    services,
    { principal: "palyra", surface: "core" },
    {
      event: "patch.checked",
      session_id: origin.sessionId ?? null,
      run_id: origin.runId ?? null,
      subject: origin.title ?? project,
      input: { project, execution_id: origin.executionId },
      reason: conclusionOf(verification),
      details: { status, red_before, changes, evidence, runs },
    },
  );
  return { ...verification, receipt };
}

/** Exit codes show that some test fails only if the base passed without them. Which one, only the output can say. */
function failingTests(tests: Change[], withTests: CheckRun, onBase: CheckRun): string[] {
  const failures = withTests.checks.filter((check) => !hasPassed(check));
  const lines = failures.flatMap(({ output }) => output.split("\n"));
  const isBlamed = ({ path }: Change): boolean => {
    const name = posix.basename(path);
    return lines.some((line) => line.includes(`${name}:`) || (line.includes(name) && FAILURE_MARK.test(line)));
  };
  // A file that was there may have failed already.
  const blamed = tests.filter((test) => (onBase.passed || !test.before) && isBlamed(test));
  return (blamed.length === 0 && onBase.passed && !withTests.passed ? tests : blamed).map(({ path }) => path);
}
