import { type Dirent, readlinkSync, symlinkSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { ancestry, exists, realPath } from "../../../base/disk.ts";
import { contains, displayPath } from "../../../base/paths.ts";
import { repositoryOf } from "../../../base/project.ts";
import type { Services } from "../../../platform/services.ts";
import { GUARDED_NAMES, HOOKS, SETTINGS } from "../../policy/guards.ts";
import { wasRunning } from "../../sessions/runs/records.ts";
import { shown } from "../../shell/inspection.ts";
import { lookAt, unlessUnreadable } from "../../workspace/disk.ts";
import type { PathRules } from "../path-rules.ts";
import type { Survey } from "../survey.ts";
import { View, type ViewEntry } from "../view.ts";
import { isMarker, type Layout, layoutOf, type Repositories } from "./repositories.ts";
import { type Decisions, decisionsOn, type Finding, openFolder, type Origin, setAside } from "./set-aside.ts";
import { undecodableHolding } from "./undecodable.ts";

const MAX_LINKS = 40;
const DENIED = "a rule denies editing it";

/** How things stood when a command started. It is plain data, so that another process can do the check. */
export interface Baseline extends Origin {
  roots: string[];
  startedAt: string;
  /** All that was guarded and existed is locked here, so whatever is guarded and writable is new. */
  view: ViewEntry[];
  /** The paths that settings name. They need not exist. */
  named: Finding[];
  /** No mount can lock a link, so each one on the way to a guarded path is listed with its target. */
  links: Record<string, string>;
  /** The git folders of the repositories that were there. */
  gitDirs: string[];
  /** The folders that held a guarded name, and that cannot be searched or locked because of their own. */
  undecodable: string[];
}

export interface CheckContext {
  services: Services;
  survey: Survey;
  rules: PathRules;
  repositories: Repositories;
  /** By common git folder, the commits that were there before the sandbox's first command. */
  tips: Map<string, string[]>;
  /** When the command was killed, if it was. What was made later is somebody else's. */
  killedAt?: number;
}

interface Suspect extends Finding {
  /** It has no effect until a setting names it or the user trusts it, so a cloned repository may bring it along. */
  isDormant?: boolean;
}

/** Finds what a command has added that would have an effect outside the sandbox, and sets that aside. */
export class GuardCheck {
  readonly #baseline: Baseline;
  readonly #context: CheckContext;
  readonly #view = new View();
  #decisions: Decisions | undefined;

  constructor(baseline: Baseline, context: CheckContext) {
    this.#baseline = baseline;
    this.#context = context;
    for (const { path, access } of baseline.view) this.#view.set(path, access);
  }

  /** Looks only at the paths that settings name. */
  async named(): Promise<string[]> {
    return this.#setAside(await this.#findNew(this.#baseline.named));
  }

  /** Searches the workspace too. */
  async all(): Promise<string[]> {
    const { survey, rules, repositories } = this.#context;
    const { roots, named, view } = this.#baseline;
    const writable = view.flatMap(({ path, access }) => (access === "write" ? path : []));
    const closers: (() => void)[] = [];
    try {
      this.#openClosedFolders(writable, closers);
      const { names, layouts } = await findGuarded(roots, survey, repositories);
      const added = layouts.filter(({ marker }) => this.#newSteps(marker).length > 0);
      const unsafe = await this.#findUnsafe(added);
      const adopted = await this.#adoptedHooks(layouts.filter((layout) => !added.includes(layout)));
      const dormant = names.filter(({ path }) => !adopted.some((hooks) => contains(path, hooks)));
      const suspects: Suspect[] = [
        ...named,
        ...dormant.map((name) => ({ ...name, isDormant: true })),
        ...rules.find("deny", "edit", survey, writable).map((path) => ({ path, what: DENIED })),
      ];
      // The user's own settings may name a hook folder in every repository.
      for (const layout of added.filter(({ marker }) => !unsafe.some(({ path }) => path === marker))) {
        suspects.push(...(await repositories.namedPaths(layout)).hooks.map((path) => ({ path, what: HOOKS })));
      }
      return this.#setAside([...unsafe, ...(await this.#findNew(suspects, unsafe)), ...this.#findUndecodable()]);
    } finally {
      for (const close of closers.toReversed()) close();
    }
  }

  /** The hook folders that these repositories have come to name since the start. No command can change their settings. */
  async #adoptedHooks(layouts: Layout[]): Promise<string[]> {
    const { gitDirs, named } = this.#baseline;
    const users = layouts.filter(({ gitDir }) => gitDirs.includes(gitDir));
    const paths = await Promise.all(users.map((layout) => this.#context.repositories.namedPaths(layout)));
    return paths.flatMap(({ hooks }) => hooks).filter((hooks) => !named.some(({ path }) => path === hooks));
  }

  /** Git can pass through a folder that cannot be listed. Those that were closed before are hidden from the command. */
  #openClosedFolders(folders: string[], closers: (() => void)[]): void {
    const { survey } = this.#context;
    const tried = new Set<string>();
    for (;;) {
      const closed = folders.flatMap((folder) => survey.find(folder, isGuardedName).closed);
      const untried = closed.filter((folder) => !tried.has(folder) && this.#view.accessAt(folder) === "write");
      if (untried.length === 0) return;
      for (const folder of untried) {
        tried.add(folder);
        closers.push(openFolder(folder));
      }
      survey.refresh();
    }
  }

  #findUndecodable(): Finding[] {
    const { roots, undecodable } = this.#baseline;
    return findUndecodable(roots, this.#context.survey)
      .filter((path) => !undecodable.includes(path) && this.#view.accessAt(path) === "write")
      .filter((path) => !this.#decided().isAllowed(path))
      .map((path) => ({ path, what: "a name that is not UTF-8, so it cannot be checked" }));
  }

  #decided(): Decisions {
    return (this.#decisions ??= decisionsOn(this.#context.services.store, this.#baseline.startedAt));
  }

  async #findUnsafe(added: Layout[]): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const layout of added) {
      const isUsers = (gitDir: string): boolean => this.#baseline.gitDirs.includes(gitDir);
      const program = await this.#context.repositories.program(layout, isUsers);
      const [path] = this.#newSteps(layout.marker);
      if (program && path) findings.push({ path, what: `a repository that could start a program, by ${program}` });
    }
    return findings;
  }

  async #findNew(suspects: Suspect[], unsafe: Finding[] = []): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const { path: named, what, isDormant = false } of suspects) {
      for (const path of this.#newSteps(named)) {
        if (await this.#cameFromHistory(path, isDormant, unsafe)) continue;
        findings.push({ path, what });
        break;
      }
    }
    return findings;
  }

  /** The links on the way to `named`, and its end, as far as the command may have made them. */
  #newSteps(named: string): string[] {
    if (!exists(named)) return [];
    const { links } = this.#baseline;
    const { killedAt = Infinity } = this.#context;
    const changed = linksTo(named).flatMap(([link, target]) => (links[link] === target ? [] : link));
    const steps = [...changed, realPath(named)].filter((path) => {
      const stats = this.#view.accessAt(path) === "write" && lookAt(path);
      return stats && stats.birthtimeMs <= killedAt;
    });
    return steps.some((path) => this.#decided().isAllowed(path)) ? [] : steps;
  }

  /** Whether it is only what a checkout brings. A command can commit too, so only earlier commits count. */
  async #cameFromHistory(path: string, isDormant: boolean, unsafe: Finding[]): Promise<boolean> {
    const top = repositoryOf(dirname(path));
    if (!top || this.#decided().isWithheld(path)) return false;
    const layout = layoutOf(join(top, ".git"));
    if (unsafe.some((finding) => finding.path === layout.marker)) return false;
    const isNested = this.#baseline.roots.some((root) => root !== top && contains(root, top));
    const tips = this.#context.tips.get(layout.commonDir) ?? (isDormant && isNested ? undefined : []);
    return this.#context.repositories.isCommitted(path, layout, tips);
  }

  /**
   * Nothing shows who made a file. Between runs it is far more likely the user than a background command, so one that
   * starts no program stays. A project's settings start none until the user trusts them.
   */
  #isLikelyUsers({ path, what }: Finding): boolean {
    const { roots, startedAt, isClone, links } = this.#baseline;
    const isProjects = what === SETTINGS && roots.some((root) => contains(join(root, ".palyra"), path));
    const stats = !isClone && (what === DENIED || isProjects) && !(path in links) && lookAt(path);
    if (!stats || stats.isSymbolicLink()) return false;
    // An older file got its name by a rename.
    const madeAt = stats.birthtimeMs > Date.parse(startedAt) ? stats.birthtime : stats.ctime;
    return !wasRunning(this.#context.services.store, madeAt);
  }

  #setAside(all: Finding[]): string[] {
    const left = all.filter((finding) => this.#isLikelyUsers(finding));
    const findings = all.filter((finding) => !left.includes(finding));
    const byPath = new Map(findings.toReversed().map((finding) => [finding.path, finding]));
    const outermost = [...byPath.values()].filter(({ path }) => !ancestry(dirname(path)).some((up) => byPath.has(up)));
    const sorted = outermost.sort((a, b) => (a.path < b.path ? -1 : 1));
    const notes = setAside(this.#context.services, sorted, this.#baseline);
    if (sorted.length > 0) this.#context.survey.refresh();
    const kept = left.map(({ path, what }) => {
      const name = shown(displayPath(this.#baseline.root, path));
      return `${name} (${what}) appeared between runs, beside a background command. It stays. Check it if it is not the user's.`;
    });
    return [...notes, ...kept, ...this.#restoreLinks(byPath)];
  }

  /** Those whose replacement was set aside, and those to Palyra's settings, whose deny rules would go with them. */
  #restoreLinks(replaced: Map<string, Finding>): string[] {
    const { links, named, root } = this.#baseline;
    const leadsToSettings = (link: string): boolean =>
      named.some(({ path, what }) => what === SETTINGS && contains(link, path));
    return Object.entries(links).flatMap(([link, target]) => {
      const isGone = !exists(link) && exists(dirname(link)) && realPath(dirname(link)) === dirname(link);
      const mayBeCommands = this.#view.accessAt(link) === "write" && this.#context.killedAt === undefined;
      if (!isGone || !(replaced.has(link) || (mayBeCommands && leadsToSettings(link)))) return [];
      symlinkSync(target, link);
      return `The link ${shown(displayPath(root, link))} was restored, since a sandboxed command may not change it.`;
    });
  }
}

/** The guarded names below the roots, and the repositories around and below them. */
export async function findGuarded(
  roots: string[],
  survey: Survey,
  repositories: Repositories,
): Promise<{ names: Finding[]; layouts: Layout[] }> {
  const found = roots.flatMap((root) => survey.find(root, isGuardedName).matches);
  const around = roots.flatMap((root) => repositoryOf(root) ?? []).map((top) => join(top, ".git"));
  const markers = new Set([...around, ...found.filter(isMarker)]);
  const layouts: Layout[] = [];
  for (const marker of markers) {
    const layout = layoutOf(marker);
    layouts.push(layout);
    // Git enters a submodule wherever it is, also in the folders that the survey leaves out.
    for (const inner of layout.isBare ? [] : await repositories.submodules(layout)) {
      if (exists(inner)) markers.add(join(realPath(dirname(inner)), ".git"));
    }
  }
  const names = found.flatMap((path) => {
    const what = GUARDED_NAMES.get(basename(path).toLowerCase());
    return what && !markers.has(path) ? { path, what } : [];
  });
  return { names, layouts };
}

export function findUndecodable(roots: string[], survey: Survey): string[] {
  const isWanted = (name: string): boolean => GUARDED_NAMES.has(name) || name === "HEAD";
  return roots.flatMap((root) => undecodableHolding(root, survey, isWanted));
}

function isGuardedName(_: string, entry: Dirent): boolean {
  const name = entry.name.toLowerCase();
  return GUARDED_NAMES.has(name) || (name === "head" && !entry.isDirectory());
}

/** The links that are followed on the way to `path`, in order, each with its target. */
export function linksTo(path: string, linksLeft = MAX_LINKS): [link: string, target: string][] {
  const link = ancestry(path).findLast((step) => lookAt(step)?.isSymbolicLink());
  const target = link && linksLeft > 0 && unlessUnreadable(() => readlinkSync(link));
  if (!link || !target) return [];
  return [[link, target], ...linksTo(resolve(dirname(link), target, relative(link, path)), linksLeft - 1)];
}
