import { existsSync, lutimesSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { DAY_MS } from "../../../base/clock.ts";
import { ancestry, exists, statOf, textOf } from "../../../base/disk.ts";
import { contains, realLocation, resolvePath } from "../../../base/paths.ts";
import { startChild } from "../../../base/processes/child.ts";
import { variableInAnyCase } from "../../../base/processes/windows.ts";
import { sha256 } from "../../../base/sha256.ts";
import { cacheFolder } from "../../../base/state-paths.ts";
import { lookAt } from "../../workspace/disk.ts";
import type { Launch } from "../launch.ts";
import { copyDependencies } from "./cached-dependencies.ts";
import { targetOf } from "./installations.ts";
import { cargoHomeOf, privateCopy, setVariable, toolFolders } from "./toolchains.ts";

const KEPT_DAYS = 30;

/**
 * The parts of a project's cache that commands write. The folders above them are Palyra's alone, and Palyra reads and
 * writes nothing inside them, where any name may be a link.
 */
const PARTS = { tools: "tools", pnpm: "pnpm-store", crates: "cargo/registry", checkouts: "cargo/git" };

const CARGO_PARTS = ["registry", "git"];
const CARGO_LOCKS = [".package-cache", ".package-cache-mutate"];

/** Each variable that moves a tool's cache, with the folder that it gets. */
const CACHES = {
  XDG_CACHE_HOME: "xdg",
  npm_config_cache: "npm",
  COREPACK_HOME: "corepack",
  PNPM_HOME: "pnpm",
  YARN_CACHE_FOLDER: "yarn-1",
  YARN_GLOBAL_FOLDER: "yarn",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  GOPATH: "go",
  GOMODCACHE: "go/pkg/mod",
  GOCACHE: "go-build",
};

const DEFAULTS = {
  // With a new cache each would call home, and the user would be asked about a host that the job does not need.
  npm_config_update_notifier: "false",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
  YARN_ENABLE_TELEMETRY: "0",
  // Hard links cannot cross mounts, and uv would warn of that.
  UV_LINK_MODE: "copy",
};

/** Programs that are installed in the user's cache folder, where their tools must still find them. */
const INSTALLED = {
  PLAYWRIGHT_BROWSERS_PATH: "ms-playwright",
  CYPRESS_CACHE_FOLDER: "Cypress",
  POETRY_VIRTUALENVS_PATH: "pypoetry/virtualenvs",
};

const cleanedAt = new Map<string, number>();

/** Gives package managers caches of the project's own. A shared one would let a command change what runs elsewhere. */
export async function provideCaches(launch: Launch, platform = process.platform): Promise<void> {
  const { view, env, roots } = launch;
  // The sandbox's trial runs in the session's own folder, which has no lock files to fill a new cache from.
  if (contains(dirname(launch.privateFolder), launch.place.root)) return;
  const cache = await openCache(launch, platform);
  const tools = join(cache, PARTS.tools);
  view.set(tools, "write");
  if (uses(launch, "cargo", "Cargo.toml")) provideCargo(launch, cache, platform);
  if (uses(launch, "pnpm", "pnpm-lock.yaml")) providePnpm(launch, join(cache, PARTS.pnpm), platform);

  for (const [variable, name] of Object.entries(INSTALLED)) {
    const path = join(toolFolders(launch, platform).cache, name);
    if (existsSync(path)) env[variable] ??= path;
  }
  for (const [variable, value] of Object.entries(DEFAULTS))
    if (!variableInAnyCase(env, variable)) env[variable] = value;
  for (const [variable, name] of Object.entries(CACHES)) {
    // One that the user keeps in the workspace is the project's own already.
    const chosen = variableInAnyCase(env, variable);
    const isOwn = chosen && roots.some((root) => contains(root, resolvePath(root, chosen)));
    if (!isOwn) setVariable(env, variable, join(tools, name));
  }
  // Newer versions of Yarn would take it for the cache that a project keeps in its repository.
  if (roots.some((root) => isModernYarn(root))) delete env.YARN_CACHE_FOLDER;
}

async function openCache(launch: Launch, platform: NodeJS.Platform): Promise<string> {
  const name = sha256(launch.isCheck ? `checks of ${launch.project}` : launch.project).slice(0, 16);
  const caches = join(realLocation(cacheFolder()), "projects");
  try {
    const cache = await prepare(launch, join(caches, name), platform);
    removeUnused(launch, caches);
    return cache;
  } catch {
    // The home folder may be read-only or full. This cache lasts for the session.
    return prepare(launch, join(launch.privateFolder, "caches", name), platform);
  }
}

async function prepare(launch: Launch, cache: string, platform: NodeJS.Platform): Promise<string> {
  if (!exists(cache)) await create(launch, cache, platform);
  const now = new Date(launch.services.clock.now());
  lutimesSync(cache, now, now);
  for (const part of Object.values(PARTS).map((name) => join(cache, name))) {
    if (lookAt(part)?.isDirectory()) continue;
    // On macOS a command can put a link in the place of a folder that it may write.
    rmSync(part, { force: true });
    mkdirSync(part, { recursive: true });
  }
  return cache;
}

/** It is filled under another name, where no command can reach it. */
async function create(launch: Launch, cache: string, platform: NodeJS.Platform): Promise<void> {
  mkdirSync(dirname(cache), { recursive: true, mode: 0o700 });
  const draft = await mkdtemp(`${cache}-`);
  const inTools = (variable: keyof typeof CACHES): string => join(draft, PARTS.tools, CACHES[variable]);
  await copyDependencies(launch, platform, {
    crates: join(draft, PARTS.crates),
    goModules: inTools("GOMODCACHE"),
    corepack: inTools("COREPACK_HOME"),
    pnpmHome: inTools("PNPM_HOME"),
  });
  // Another session may have been quicker.
  await rename(draft, cache).catch(() => rm(draft, { recursive: true, force: true }));
}

function removeUnused({ services, place }: Launch, caches: string): void {
  const now = services.clock.now();
  if (now - (cleanedAt.get(caches) ?? 0) < DAY_MS) return;
  cleanedAt.set(caches, now);
  for (const path of readdirSync(caches).map((name) => join(caches, name))) {
    const stats = lookAt(path);
    if (!stats?.isDirectory() || now - stats.mtimeMs < KEPT_DAYS * DAY_MS) continue;
    // Under another name, so that its project never gets half a cache.
    const scratch = `${path}-old`;
    renameSync(path, scratch);
    // Removing a child's scratch folder copes with Go's read-only folders, and follows no link.
    const options = { cwd: "/", env: place.env, signal: new AbortController().signal, scratch };
    const { stdout, stderr, ended } = startChild("true", [], options);
    for (const stream of [stdout, stderr]) stream.resume();
    ended.catch(() => {});
  }
}

function uses({ env, roots }: Launch, program: string, file: string): boolean {
  const programs = (env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));
  return [...roots.map((root) => join(root, file)), ...programs].some(exists);
}

function isModernYarn(root: string): boolean {
  return exists(join(root, ".yarnrc.yml")) || exists(join(root, ".pnp.cjs"));
}

/** Cargo builds everything anew when its home moves, so where it can be, the cache is put in the user's place. */
function provideCargo(launch: Launch, cache: string, platform: NodeJS.Platform): void {
  const { view } = launch;
  const [users, own] = [realLocation(cargoHomeOf(launch)), join(cache, "cargo")];
  if (view.accessAt(users) === "write") return;
  if (!CARGO_PARTS.every((name) => canMount(launch, join(users, name), platform))) {
    return moveCargoHome(launch, users, own, platform);
  }
  for (const name of CARGO_PARTS) view.set(join(users, name), "write", join(own, name));
  for (const name of CARGO_LOCKS) view.links.set(join(users, name), join(users, "registry", name));
}

function moveCargoHome({ view, env, place }: Launch, users: string, own: string, platform: NodeJS.Platform): void {
  view.show(own);
  for (const name of CARGO_PARTS) view.set(join(own, name), "write");
  for (const name of CARGO_LOCKS) setLink(join(own, name), join("registry", name));
  // Cargo also finds settings in the folders above the project, and would apply them twice.
  const isAbove = basename(users) === ".cargo" && contains(dirname(users), place.root);
  for (const name of ["config", "config.toml"]) {
    const file = realLocation(join(users, name));
    const isNeeded = !isAbove && exists(file) && view.accessAt(file) !== "hidden";
    // Sessions share this link, so it names a session's copy only where the file cannot be replaced.
    const target = (platform === "darwin" && view.entryAt(file)?.source) || file;
    if (isNeeded) view.show(target);
    setLink(join(own, name), isNeeded ? target : undefined);
  }
  env.CARGO_HOME = own;
}

function setLink(path: string, target: string | undefined): void {
  if (targetOf(path) === target) return;
  try {
    rmSync(path, { force: true });
    if (target !== undefined) symlinkSync(target, path);
  } catch {
    // Another session has just made it, or the disk is full. Neither is a reason to refuse the command.
  }
}

/**
 * pnpm refuses to change a node_modules that was filled from a store at another path, so where it can be, the store is
 * put in the place of the user's. It has to be told the path, or it would make a store in the workspace.
 */
function providePnpm(launch: Launch, own: string, platform: NodeJS.Platform): void {
  const { view, env, roots } = launch;
  const settingsFile = realLocation(join(toolFolders(launch, platform).config, "pnpm/rc"));
  const users = usersPnpmStore(launch, settingsFile, platform);
  const isInPlace = canMount(launch, realLocation(users), platform);
  const store = isInPlace || view.accessAt(realLocation(users)) === "write" ? users : own;
  if (isInPlace) view.set(realLocation(users), "write", own);
  else view.set(own, "write");

  setVariable(env, "pnpm_config_store_dir", store);
  // Before version 11 it reads only npm's variable, of which npm warns.
  const isSet = variableInAnyCase(env, "npm_config_store_dir") !== undefined;
  const copy = view.entryAt(settingsFile)?.source;
  if (platform === "linux" && !isSet && (copy || view.accessAt(settingsFile) === "hidden")) {
    view.set(settingsFile, "read", privateCopy(launch, `${copy ? textOf(copy) : ""}\nstore-dir=${store}\n`));
  } else if (isSet || (platform === "linux" && roots.some((root) => exists(join(root, "pnpm-lock.yaml"))))) {
    setVariable(env, "npm_config_store_dir", store);
  }
}

function usersPnpmStore(launch: Launch, settingsFile: string, platform: NodeJS.Platform): string {
  const { env, place } = launch;
  const modules = textOf(join(place.root, "node_modules/.modules.yaml"));
  // A command can write that file. It chooses no more than where its own cache appears.
  const used = /^\s*"?storeDir"?: "?(\/.*store)\/v\d+"?,?\s*$/m.exec(modules)?.[1];
  const settings = [join(place.home, ".npmrc"), settingsFile].map(textOf).join("\n");
  const configured =
    variableInAnyCase(env, "pnpm_config_store_dir") ??
    variableInAnyCase(env, "npm_config_store_dir") ??
    /^\s*store-dir\s*=\s*"?(.*?)"?\s*$/m.exec(settings)?.[1];
  return used ?? resolvePath(place.root, configured ?? join(toolFolders(launch, platform).pnpm, "store"));
}

/** Bubblewrap has to make the mount point unless it is there, and must not do that where a command can put a link. */
function canMount({ view, privateFolder }: Launch, path: string, platform: NodeJS.Platform): boolean {
  if (platform !== "linux" || !isAbsolute(path) || /^\/(proc|dev)\//.test(path)) return false;
  // Commands get these later.
  if ([dirname(privateFolder), "/tmp", "/var/tmp"].some((folder) => contains(folder, path))) return false;
  const isCovering = view.entries().some((entry) => contains(path, entry.path));
  if (isCovering || ancestry(path).some((folder) => view.accessAt(folder) === "write")) return false;
  return view.accessAt(path) === "hidden" || statOf(path)?.isDirectory() === true;
}
