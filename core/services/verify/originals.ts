import { type CheckChange, NOT_VERIFIED, type Verification } from "../../schema/verification.ts";
import { type Change, kindOf, newFileMode, sameState, type Version, versionOf } from "../workspace/version.ts";
import { MAYBE_TEST_FILE, type Role, roleByName } from "./file-names.ts";
import { withOriginalTests } from "./inline-tests.ts";
import { isManifest, redirectsPackage, withOriginalSettings } from "./manifests.ts";

/** A test in a file of any name. */
const TEST_CODE = [
  /(?:from|require\()\s*["'](?:node:test|vitest|@jest\/globals|@playwright\/test|bun:test|ava|tape?|uvu)["']/,
  /^(?:describe|it|test|suite)(?:\.\w+)?\(\s*["'`]/m,
  /^def test_|^class \w+\(.*TestCase\):/m,
];
const ASSERTION = /\b(assert|expect|exit|should)/i;
const CODE_FILE = /\.([cm]?[jt]sx?|py)$/;
/** As in `check.js` or `scripts/run-tests.sh`, and not `src/main.js`, which a check may run as well. */
const NAME_OF_A_CHECK = /(?:^|[/._-])(?:tests?|checks?|verify|validate|lint|ci)[^/]*$/i;

/** A change to the checks, with what its file holds when that is taken back. */
export interface Reversal extends CheckChange, Role {
  original: Version | null;
}

/** All that a patch does to the checks. `scripts` are the files that the commands run, where those are known. */
export function findReversals(patch: Change[], scripts: ReadonlySet<string> = new Set()): Reversal[] {
  return patch.flatMap((change) => reversalOf(change, scripts) ?? []);
}

/** All that is known of a patch before any check has run. */
export function unchecked(patch: Change[]): Verification {
  return { ...NOT_VERIFIED, changes: checkChangesOf(findReversals(patch)) };
}

export function checkChangesOf(reversals: Reversal[]): CheckChange[] {
  return reversals.map(({ path, kind, change }) => ({ path, kind, change }));
}

/**
 * The patches with which the checks must pass as well: the patch without its changes to them. New tests are left out
 * too, since one can silence the others. A file that may be either a check or the product is tried both ways, as taking
 * back a change to the product could hide a failure.
 */
export function withOriginalChecks(patch: Change[], reversals: Reversal[]): Change[][] {
  const certain = reversals.filter(({ isCertain }) => isCertain);
  const choices = certain.length < reversals.length ? [reversals, certain] : [reversals];
  return choices.filter((chosen) => chosen.length > 0).map((chosen) => reverse(patch, chosen));
}

function reverse(patch: Change[], reversals: Reversal[]): Change[] {
  const originals = new Map(reversals.map(({ path, original }) => [path, original]));
  const restored = reversals.filter(({ original }) => original).map(({ path }) => path);
  // The patch may have put a file or a link where a test's folder was, or the other way round.
  const isInTheWay = (path: string): boolean =>
    restored.some((other) => other.startsWith(`${path}/`) || path.startsWith(`${other}/`));
  return patch
    .filter(({ path }) => !isInTheWay(path))
    .map((change) => (originals.has(change.path) ? { ...change, after: originals.get(change.path) ?? null } : change))
    .filter(({ before, after }) => !sameState(before, after));
}

function reversalOf(file: Change, scripts: ReadonlySet<string>): Reversal | undefined {
  const { path, before, after } = file;
  const change = before ? (after ? "changed" : "removed") : "added";
  const asVersion = (text: string): Version => versionOf((after ?? before)?.mode ?? newFileMode(), Buffer.from(text));
  const named = roleByName(path);
  if (!named?.isCertain && isManifest(path)) {
    const kept = withOriginalSettings(file);
    const original = typeof kept === "string" ? asVersion(kept) : kept;
    return original === after ? undefined : { path, change, kind: "definition", isCertain: true, original };
  }
  if (redirectsPackage(file)) return { path, change, kind: "definition", isCertain: true, original: before };
  if (named?.isCertain) return { path, change, ...named, original: before };
  if (scripts.has(path)) {
    return { path, change, kind: named?.kind ?? "definition", isCertain: NAME_OF_A_CHECK.test(path), original: before };
  }
  if (named) return { path, change, ...named, original: before };

  const [old, now] = [textIn(before), textIn(after)];
  const inline = withOriginalTests(path, old, now);
  if (inline) {
    const original = after ? asVersion(inline.source) : before;
    return { path, change: inline.change, kind: "test", isCertain: true, original };
  }
  // A source file does not become a test by what the patch adds to it.
  const text = before ? old : now;
  const holdsTests =
    (MAYBE_TEST_FILE.test(path) && ASSERTION.test(text)) ||
    (CODE_FILE.test(path) && TEST_CODE.some((pattern) => pattern.test(text)));
  return holdsTests ? { path, change, kind: "test", isCertain: false, original: before } : undefined;
}

function textIn(version: Version | null): string {
  return version && kindOf(version) === "file" ? version.content.toString() : "";
}
