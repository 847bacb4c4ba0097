import { mkdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { exists } from "../../base/disk.ts";
import { contains, realLocation } from "../../base/paths.ts";
import { someOf } from "../../base/text.ts";
import { hasPassed } from "../../schema/verification-wording.ts";
import type { Base } from "../workspace/clones/base.ts";
import { type Change, type Version, versionOf } from "../workspace/version.ts";
import { checkClone, type CheckResult, withCleanClone } from "./checks.ts";
import type { CheckContext } from "./context.ts";
import { withEnding } from "./scripts.ts";

// The sandbox hides from a check what the model has left in its clone, in the checkout or in the temporary folder.
// Without one, the nearest thing is to run the checks with the patch's paths to such files leading nowhere.

const ABSOLUTE_PATH = /(?<![\w.@~-])(?:\/[\w.@+~-]+)+/g;

/** The absolute paths that the patch brings in, as text or as links, of files that are only on this machine. */
export function findOutsideFiles({ folder }: CheckContext, { checkout }: Base, patch: Change[]): string[] {
  const places = [dirname(folder), checkout, homedir(), tmpdir(), "/tmp"].map(realLocation);
  const named = patch.flatMap(({ before, after }) => {
    const known = new Set(textOf(before).match(ABSOLUTE_PATH));
    return (
      textOf(after)
        .match(ABSOLUTE_PATH)
        ?.filter((path) => !known.has(path)) ?? []
    );
  });
  const isLocal = (real: string): boolean => places.some((place) => real !== place && contains(place, real));
  return [...new Set(named)].filter((path) => (exists(path) || withEnding(path)) && isLocal(realLocation(path)));
}

/** The checks' result without the files at `paths`, if they fail that way. */
export function failureWithout(
  context: CheckContext,
  base: Base,
  patch: Change[],
  commands: string[],
  paths: string[],
): Promise<CheckResult | undefined> {
  return withCleanClone(context, base, async (clone) => {
    // A file that is only written, such as a log, can be made there.
    const empty = `${clone.root}.outside`;
    mkdirSync(empty);
    const moved = (path: string): string => (paths.includes(path) ? join(empty, basename(path)) : path);
    const redirected = patch.map(({ after, ...change }) => ({
      ...change,
      after: after && versionOf(after.mode, Buffer.from(textOf(after).replace(ABSOLUTE_PATH, moved), "latin1")),
    }));
    const result = await checkClone(context, clone, redirected, commands);
    if (result.passed) return undefined;
    const remark = `[It passes only with ${someOf(paths)}, which the patch does not hold.]`;
    const checks = result.checks.map((check) =>
      hasPassed(check) ? check : { ...check, output: `${check.output}\n${remark}`.trim() },
    );
    return { ...result, checks };
  });
}

/** In latin1, so that every byte stays as it is. */
function textOf(version: Version | null): string {
  return version?.content.toString("latin1") ?? "";
}
