import { randomUUID } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { timestamp } from "../../../base/clock.ts";
import { exists, realPath } from "../../../base/disk.ts";
import { toFailure } from "../../../base/errors.ts";
import { codeCacheFolder, guardChecksFolder } from "../../../base/state-paths.ts";
import { toolEnvironment } from "../../../platform/environment.ts";
import type { Services } from "../../../platform/services.ts";
import { GIT_FILES, GIT_SETTINGS, HOOKS, ownGuards } from "../../policy/guards.ts";
import type { PolicyRule } from "../../policy/policy.ts";
import { unlessUnreadable } from "../../workspace/disk.ts";
import type { AfterCommand, Launch } from "../launch.ts";
import { PathRules } from "../path-rules.ts";
import { Survey } from "../survey.ts";
import { type Baseline, type CheckContext, findGuarded, findUndecodable, GuardCheck, linksTo } from "./guard-check.ts";
import { type Layout, Repositories } from "./repositories.ts";
import type { Finding } from "./set-aside.ts";

/** How often a running command is checked, and is recorded as still running. */
const INTERVAL_MS = 2000;

/** Stays on disk until its command has been checked. The file's time is the command's last sign of life. */
interface PendingCheck {
  baseline: Baseline;
  rules: PolicyRule[];
  home: string;
}

interface Watch {
  baseline: Baseline;
  context: CheckContext;
}

/**
 * Keeps commands from changing what decides Palyra's rights, or what git runs. A mount locks what exists, and what a
 * command adds is set aside.
 */
export class SandboxGuards {
  readonly #running = new Set<Watch>();
  /** What was set aside since a command last ended. */
  readonly #notes: string[] = [];
  #repositories: Repositories | undefined;
  #tips: Promise<Map<string, string[]>> | undefined;
  #lastCheck: Promise<void> = Promise.resolve();

  /** Call it before a command's view is made, which would take what a background command has added for the user's. */
  checkRunning(): Promise<void> {
    return this.#check([...this.#running], (check) => check.all());
  }

  /** `rules` are those that `launch.rules` was made from. */
  async prepare(launch: Launch, rules: PolicyRule[]): Promise<AfterCommand> {
    const { services, place, survey } = launch;
    const repositories = (this.#repositories ??= new Repositories(place.env, place.home));
    const { baseline, layouts } = await lockGuarded(launch, repositories);
    const tips = await (this.#tips ??= tipsOf(layouts, repositories));
    const watch = { baseline, context: { services, survey, rules: launch.rules, repositories, tips } };
    const file = savePending(services, { baseline, rules, home: place.home });

    this.#running.add(watch);
    const timer = setInterval(() => {
      unlessUnreadable(() => utimesSync(file, new Date(), new Date()));
      void this.#check([watch], (check) => check.named());
    }, INTERVAL_MS).unref();
    return async () => {
      clearInterval(timer);
      const watches = [...this.#running];
      this.#running.delete(watch);
      await this.#check(watches, (check) => check.all());
      rmSync(file, { force: true });
      return this.#notes.splice(0);
    };
  }

  /** One at a time, so that nothing is set aside twice. */
  #check(watches: Watch[], run: (check: GuardCheck) => Promise<string[]>): Promise<void> {
    return (this.#lastCheck = this.#lastCheck.then(async () => {
      for (const { baseline, context } of watches) {
        const notes = await run(new GuardCheck(baseline, context)).catch(explainFailure);
        this.#notes.push(...notes.filter((note) => !this.#notes.includes(note)));
      }
    }));
  }
}

/** Checks the commands of a Palyra that was killed before it could. Returns what to tell the model and the user. */
export async function finishGuardChecks(services: Services, names: string[]): Promise<string[]> {
  const notes: string[] = [];
  for (const name of names) {
    const file = pendingFile(services);
    // Another process may have claimed it.
    if (unlessUnreadable(() => renameSync(join(dirname(file), name), file)) === null) continue;
    notes.push(...(await finishCheck(services, file).catch(explainFailure)));
    rmSync(file, { force: true });
  }
  return notes;
}

async function finishCheck(services: Services, file: string): Promise<string[]> {
  // It is empty if the kill came before the command had started.
  const saved = readFileSync(file, "utf8");
  if (!saved) return [];
  const { baseline, rules, home } = JSON.parse(saved) as PendingCheck;
  const notes = await new GuardCheck(baseline, {
    services,
    survey: new Survey(),
    rules: new PathRules(rules, baseline.root),
    repositories: new Repositories(toolEnvironment(services.env, services.settings(), baseline.root), home),
    tips: new Map(),
    killedAt: statSync(file).mtimeMs + 2 * INTERVAL_MS,
  }).all();
  return notes.map((note) => `Palyra was stopped during a command in ${baseline.root}. ${note}`);
}

function explainFailure(error: unknown): string[] {
  return [`Palyra could not check the command for new hooks and settings: ${toFailure(error).message}`];
}

async function lockGuarded(
  { view, place, roots, project, survey, rules, services }: Launch,
  repositories: Repositories,
): Promise<{ baseline: Baseline; layouts: Layout[] }> {
  // Palyra would make it later, and then take it for a command's.
  if (view.accessAt(realPath(codeCacheFolder())) === "write") mkdirSync(codeCacheFolder(), { recursive: true });
  const { names, layouts } = await findGuarded(roots, survey, repositories);
  const ofGit = await Promise.all(layouts.map((layout) => guardedByGit(layout, repositories)));
  const own = ownGuards(place).map(([path, what]) => ({ path, what }));
  const guarded = [...own, ...names, ...ofGit.flat()];
  const withHookLinks = [...guarded, ...guarded.flatMap(({ path, what }) => (what === HOOKS ? linksIn(path) : []))];
  const named = [...new Map(withHookLinks.map((each) => [each.path, each])).values()];

  const writable = view.entries().flatMap(({ path, access }) => (access === "write" ? path : []));
  const paths = [...named.map(({ path }) => path), ...rules.find("deny", "edit", survey, writable)];
  for (const path of paths.filter((each) => existsSync(each))) view.lock(realPath(path));
  const baseline = {
    root: place.root,
    isClone: project !== place.root,
    roots,
    startedAt: timestamp(services.clock),
    view: view.entries(),
    named,
    links: Object.fromEntries(paths.flatMap((path) => linksTo(path))),
    gitDirs: layouts.flatMap(({ gitDir, commonDir }) => [gitDir, commonDir]),
    undecodable: findUndecodable(roots, survey),
  };
  return { baseline, layouts };
}

async function guardedByGit(layout: Layout, repositories: Repositories): Promise<Finding[]> {
  const { marker, isBare, gitDir, commonDir } = layout;
  const { configs, hooks } = await repositories.namedPaths(layout);
  // A bare repository can still be pushed to.
  const folders = isBare ? [join(gitDir, "commondir")] : [gitDir, commonDir];
  return [
    ...[marker, ...folders].map((path) => ({ path, what: GIT_FILES })),
    ...configs.map((path) => ({ path, what: GIT_SETTINGS })),
    ...[join(commonDir, "hooks"), ...hooks].map((path) => ({ path, what: HOOKS })),
  ];
}

/** A hook is often a link to a script in the repository. */
function linksIn(folder: string): Finding[] {
  const entries = exists(folder) ? unlessUnreadable(() => readdirSync(folder, { withFileTypes: true })) : [];
  const links = entries?.filter((entry) => entry.isSymbolicLink()) ?? [];
  return links.map(({ name }) => ({ path: join(folder, name), what: HOOKS }));
}

async function tipsOf(layouts: Layout[], repositories: Repositories): Promise<Map<string, string[]>> {
  const tips = new Map<string, string[]>();
  for (const layout of layouts) {
    if (!layout.isBare && !tips.has(layout.commonDir)) tips.set(layout.commonDir, await repositories.tips(layout));
  }
  return tips;
}

function pendingFile({ paths, owners }: Services): string {
  return join(guardChecksFolder(paths), `${owners.self()}.${randomUUID()}`);
}

function savePending(services: Services, pending: PendingCheck): string {
  const file = pendingFile(services);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(file, JSON.stringify(pending));
  return file;
}
