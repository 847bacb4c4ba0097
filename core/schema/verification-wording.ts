import { oneLine, printable, someOf } from "../base/text.ts";
import type { CheckChange, CheckRecord, CheckRun, Verification } from "./verification.ts";

// Apart from the schemas, so that the viewer and the extension can describe a verification without loading zod.

const SHOWN_OUTPUT_LINES = 20;
const MOST_NAMED_FILES = 20;

const RUN_NAMES: Record<CheckRun["on"], string> = {
  base: "On the base",
  new_tests: "On the base, with the new tests",
  patch: "With the patch",
  originals: "With the patch and the original checks",
};

/** Lines that are safe to print, for the top of any review. There are none where there is nothing to say. */
export function describeVerification(verification: Verification): string[] {
  const { evidence, runs } = verification;
  const failure = decidingFailure(verification);
  const width = Math.max(...runs.map(({ on }) => RUN_NAMES[on].length));
  return [
    ...describeCheckChanges(verification),
    ...(runs.length > 0 ? [conclusionOf(verification)] : []),
    ...runs.flatMap(({ on, checks }) =>
      checks.map((check, index) => `  ${(index === 0 ? RUN_NAMES[on] : "").padEnd(width)}  ${describeCheck(check)}`),
    ),
    ...(evidence.length > 0 ? [`New tests that fail without the patch: ${pathList(evidence)}`] : []),
    ...(runs.some(({ sandboxed }) => !sandboxed) ? ["The checks ran outside the sandbox."] : []),
    ...(failure?.output ? [`From the output of ${oneLine(failure.command, 100)}:`, ...quoted(failure.output)] : []),
  ];
}

/** A line for each way in which the patch touches the checks, the gravest first. A new test needs no warning. */
export function describeCheckChanges({ changes }: Verification): string[] {
  const line = (label: string, wanted: (change: CheckChange) => boolean): string[] => {
    const paths = changes.filter(wanted).map(({ path }) => path);
    return paths.length > 0 ? [`${label}: ${pathList(paths)}`] : [];
  };
  return [
    ...line("Removed tests", ({ kind, change }) => kind === "test" && change === "removed"),
    ...line("Changed tests", ({ kind, change }) => kind === "test" && change === "changed"),
    ...line("Changes to what defines the checks", ({ kind }) => kind === "definition"),
  ];
}

/** One sentence or two. */
export function conclusionOf(verification: Verification): string {
  const { status, red_before, runs } = verification;
  const failure = decidingFailure(verification);
  const isEmpty = !runs.some(({ on }) => on === "patch");
  if (status === "verified") return `Verified: ${red_before ? "red before, green after" : "green before and after"}.`;
  if (!failure) return runs.length > 0 ? "Not verified: the checks pass, but nothing was changed." : "Not verified.";
  const how = `${oneLine(failure.command, 100)} ${describeEnd(failure)}`;
  if (status === "failed") return `Verification failed: ${how}${isEmpty ? ", and nothing was changed" : ""}.`;
  return `Not verified: it passes only with its own changes to the checks. With the originals, ${how}.`;
}

/** What ran on which tree, and how it ended. It holds no output. */
export function describeReceipt({ runs, receipt }: Verification): string[] {
  return [
    ...runs.flatMap(({ on, tree, checks }) => [
      `${RUN_NAMES[on]} (tree ${tree})`,
      ...checks.map((check) => `  ${describeCheck(check, Infinity)}`),
    ]),
    ...(receipt === null ? [] : [`This is record ${receipt} of the audit chain.`]),
  ];
}

/** Puts removed tests first, then changed ones, then what defines the checks. `pathOf` is as in the patch. */
export function checksFirst<File>(files: File[], { changes }: Verification, pathOf: (file: File) => string): File[] {
  const rankOf = ({ kind, change }: CheckChange): number =>
    kind === "definition" ? 2 : { removed: 0, changed: 1, added: 3 }[change];
  const ranks = new Map(changes.map((change) => [change.path, rankOf(change)]));
  return files.toSorted((a, b) => (ranks.get(pathOf(a)) ?? 3) - (ranks.get(pathOf(b)) ?? 3));
}

/** The run that kept the patch from being verified. */
export function decidingRun({ status, runs }: Verification): CheckRun | undefined {
  if (status === "checks_changed") return runs.find(({ on, passed }) => on === "originals" && !passed);
  return status === "failed" ? (runs.find(({ on }) => on === "patch") ?? runs[0]) : undefined;
}

/** How test runners begin the report of a failure. */
export function isFailureLine(line: string): boolean {
  return /^\s*(?:not ok\b|(?:--- )?FAIL(?:ED)?\b|[✗✕✖×] )|\s(?:FAILED|FAIL|ERROR)(?: +\[ *\d+%\])?\s*$/.test(line);
}

/** The `most` lines that best show why a check failed: its last ones, unless they all come after the last failure. */
export function failureLines(output: string, most: number): string[] {
  const lines = output.split("\n");
  const failure = lines.findLastIndex(isFailureLine);
  return failure >= 0 && failure < lines.length - most ? lines.slice(failure, failure + most) : lines.slice(-most);
}

export function hasPassed({ status }: CheckRecord): boolean {
  return status === "completed";
}

export function describeEnd({ status, exit_code }: CheckRecord): string {
  if (status === "interrupted") return "timed out";
  return exit_code === null ? "was killed" : `ended with exit code ${exit_code}`;
}

function decidingFailure(verification: Verification): CheckRecord | undefined {
  return decidingRun(verification)?.checks.find((check) => !hasPassed(check));
}

function describeCheck(check: CheckRecord, length = 100): string {
  const end = check.exit_code === null ? describeEnd(check) : `exit ${check.exit_code}`;
  return `${hasPassed(check) ? "pass" : "FAIL"}  ${oneLine(check.command, length)}  [${end}]`;
}

function pathList(paths: string[]): string {
  const shown = paths.map((path) => oneLine(path, 200));
  return someOf(shown, MOST_NAMED_FILES);
}

function quoted(output: string): string[] {
  return failureLines(printable(output), SHOWN_OUTPUT_LINES).map((line) => `  | ${line}`.trimEnd());
}
