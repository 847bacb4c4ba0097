import { exists, realPath } from "../../base/disk.ts";
import { contains } from "../../base/paths.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import type { Effect, RuleKind } from "../../schema/approval.ts";
import { baseOfPattern, pathMatcher } from "../policy/path-patterns.ts";
import type { PolicyRule } from "../policy/policy.ts";
import type { Survey } from "./survey.ts";

interface PathRule extends PolicyRule {
  /** The folder or file that the pattern starts from, as it is spelled. */
  base: string;
  matches: (path: string) => boolean;
}

/** The `read`, `edit` and `secret` rules in force, for the sandbox to enforce. */
export class PathRules {
  /** The same for the same rules. */
  readonly key: string;
  readonly #rules: PathRule[];

  constructor(rules: PolicyRule[], root: string) {
    this.key = PathRules.keyOf(rules, root);
    this.#rules = rules.map((rule) => ({
      ...rule,
      base: baseOfPattern(rule.pattern, root),
      matches: pathMatcher(rule.pattern, root, rule.effect),
    }));
  }

  /** A pattern's meaning also depends on where its links lead. */
  static keyOf(rules: PolicyRule[], root: string): string {
    const targets = rules.map(({ pattern }) => realPath(baseOfPattern(pattern, root)));
    return JSON.stringify([root, rules, targets]);
  }

  covers(effect: Effect, kind: RuleKind, path: string): boolean {
    return this.#select(effect, kind).some(({ matches }) => matches(path));
  }

  /** Whether a file is a likely secret that no rule allows. Only where a link leads can allow it. */
  isSecret(named: string, real = named): boolean {
    const isDenied = [named, real].some((path) => this.covers("deny", "secret", path));
    return [named, real].some(isLikelySecret) && (isDenied || !this.covers("allow", "secret", real));
  }

  /**
   * The existing files and folders that such rules cover. A pattern that starts above the folders in `within` is
   * searched for only in those.
   */
  find(effect: Effect, kind: RuleKind, survey: Survey, within: string[]): string[] {
    return this.#select(effect, kind).flatMap(({ base, matches }) => {
      const start = realPath(base);
      if (matches(start)) return exists(start) ? [start] : [];
      const below = within.filter((folder) => contains(start, folder));
      return (below.length > 0 ? below : [start]).flatMap((folder) =>
        matches(folder) ? folder : survey.find(folder, matches).matches,
      );
    });
  }

  #select(effect: Effect, kind: RuleKind): PathRule[] {
    return this.#rules.filter((rule) => rule.effect === effect && rule.kind === kind);
  }
}
