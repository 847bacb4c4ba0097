import { type Dirent, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { unlessItFails } from "../../base/errors.ts";
import { isInside, realLocation } from "../../base/paths.ts";
import { repositoryOf } from "../../base/project.ts";
import { readFileWithin } from "../../base/whole-files.ts";
import { type Addresses, DOWNLOAD_HOSTS, type Manager, MANAGERS, type Reader } from "./managers.ts";

const MAX_DEPTH = 2;
const MAX_FOLDERS = 2000;
const MAX_SETTINGS_MIB = 4;
const MAX_LOCK_FILE_MIB = 64;
/** These hold other people's packages, or a build's output. */
const NOT_ENTERED = /^(\..*|node_modules|vendor|third_party|target|dist|build|venv)$/;

/** No wildcard, and nothing that a terminal, a rule or a list would read as more than a name. */
const PLAIN_HOST = /^(\w[\w.-]{0,252}|\[[\da-f:]+\])(:\d+)?$/;
/** Clouds hand out credentials at these addresses. No registry is there. */
const LINK_LOCAL = /^(169\.254\.|\[fe[89ab]|\[::ffff:a9fe:)/;

export interface Registry {
  /** With its port, unless that is the usual one. */
  host: string;
  /** Which package manager uses it, and what says so. */
  reason: string;
}

interface Source extends Addresses {
  origin: string;
}

/**
 * The hosts from which a project's package managers fetch. It reads files and starts no program. The project's files may
 * name any host, so the user must see each one before it is allowed.
 */
export function findRegistries(cwd: string, env: NodeJS.ProcessEnv): Registry[] {
  const root = realLocation(cwd);
  const home = realLocation(env.HOME ?? homedir());
  // The folders below a home folder are other projects.
  if (isInside(root, home)) return [];
  const project = new ProjectFiles(root, home);
  const reasons = new Map<string, string>();
  for (const [name, manager] of Object.entries(MANAGERS)) {
    const folders = project.foldersUsing(manager);
    const users = folders.length > 0 ? userSources(manager, home, env) : [];
    for (const folder of folders) {
      const sources = [
        { origin: "set in the environment", ...manager.variables(env) },
        ...project.sourcesFor(manager, folder),
        ...users,
        { origin: "its public registry", main: [manager.publicRegistry] },
      ];
      for (const { host, reason } of registriesIn(sources, env)) {
        if (!reasons.has(host)) reasons.set(host, `${name}, ${reason}`);
      }
    }
  }
  return Array.from(reasons, ([host, reason]) => ({ host, reason }));
}

/** The folders of a project, from its repository's root down to its workspaces. Each file is read once. */
class ProjectFiles {
  readonly #root: string;
  readonly #above: string[] = [];
  readonly #names = new Map<string, string[]>();
  readonly #sources = new Map<Manager, Map<string, Source[]>>();

  constructor(root: string, home: string) {
    this.#root = root;
    const repository = repositoryOf(root) ?? root;
    for (let folder = root; folder !== repository && !isInside(repository, home);) {
      this.#above.push((folder = dirname(folder)));
    }
    for (const folder of this.#above) this.#list(folder);
    const queue = [{ folder: root, depth: 0 }];
    for (const { folder, depth } of queue) {
      const subfolders = this.#list(folder).filter((entry) => entry.isDirectory() && !NOT_ENTERED.test(entry.name));
      for (const { name } of depth < MAX_DEPTH ? subfolders.slice(0, MAX_FOLDERS - queue.length) : []) {
        queue.push({ folder: join(folder, name), depth: depth + 1 });
      }
    }
  }

  foldersUsing(manager: Manager): string[] {
    return [...this.#names.keys()].filter((folder) => {
      const [names = [], ...above] = this.#lineOf(folder).map((each) => this.#names.get(each) ?? []);
      return !this.#above.includes(folder) && manager.isUsed(names, above.flat());
    });
  }

  /** The nearest first. */
  sourcesFor(manager: Manager, start: string): Source[] {
    const known = this.#sources.get(manager) ?? new Map<string, Source[]>();
    this.#sources.set(manager, known);
    return this.#lineOf(start).flatMap((folder) => {
      const sources = known.get(folder) ?? this.#read(manager, folder);
      known.set(folder, sources);
      return sources;
    });
  }

  #read(manager: Manager, folder: string): Source[] {
    return manager.projectFiles.flatMap(([wanted, read]) => {
      const names =
        typeof wanted === "string" ? [wanted] : this.#names.get(folder)?.filter((name) => wanted.test(name));
      const files = (names ?? []).map((name) => join(folder, name));
      return files.flatMap((file) => readSource(file, `the project's ${relative(this.#root, file)}`, read));
    });
  }

  /** The folder and those above it. */
  #lineOf(folder: string): string[] {
    const parent = dirname(folder);
    return parent !== folder && this.#names.has(parent) ? [folder, ...this.#lineOf(parent)] : [folder];
  }

  #list(folder: string): Dirent[] {
    const entries = unlessItFails(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    this.#names.set(
      folder,
      entries.map(({ name }) => name),
    );
    return entries;
  }
}

function userSources(manager: Manager, home: string, env: NodeJS.ProcessEnv): Source[] {
  const files = manager.userFiles({ home, config: env.XDG_CONFIG_HOME || join(home, ".config") }, env);
  const shown = (file: string): string => (isInside(home, file) ? join("~", relative(home, file)) : file);
  return files.flatMap(([file, read]) => (file ? readSource(file, shown(file), read) : []));
}

function readSource(file: string, shown: string, read: Reader): Source[] {
  // A file that is unreadable or malformed names no registry. Its own package manager will say what is wrong.
  const found = unlessItFails(() => {
    // Opening a named pipe would wait for ever.
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
    const maxMib = /(\.lock|-lock\.\w+|shrinkwrap\.json)$/.test(file) ? MAX_LOCK_FILE_MIB : MAX_SETTINGS_MIB;
    const text = new TextDecoder().decode(readFileWithin(file, maxMib)).replaceAll("\r\n", "\n");
    const { main, extra = [] } = read(text);
    // A lock file has an address for each package, and nearly all of them start alike.
    const distinct = new Map(extra.map((address) => [address.split("/", 3).join("/"), address]));
    return [{ origin: `named in ${shown}`, main, extra: [...distinct.values()] }];
  });
  return found ?? [];
}

function registriesIn(sources: Source[], env: NodeJS.ProcessEnv): Registry[] {
  const chosen = sources.find(({ main = [] }) => main.length > 0);
  const named = [
    ...(chosen?.main ?? []).map((address) => ({ address, reason: chosen?.origin ?? "" })),
    ...sources.flatMap(({ extra = [], origin }) => extra.map((address) => ({ address, reason: origin }))),
  ];
  return named.flatMap(({ address, reason }) => {
    const host = hostOf(withVariable(address, env));
    if (!host) return [];
    const downloads = DOWNLOAD_HOSTS.get(host);
    return [{ host, reason }, ...(downloads ? [{ host: downloads, reason: `used with ${host}` }] : [])];
  });
}

/** Only a variable that stands for the whole start of an address. Any other could put a secret into a host's name. */
function withVariable(address: string, env: NodeJS.ProcessEnv): string {
  return address.replace(
    /^\$\{(\w+)(?::?-([^}]*))?\}(?=\/|$)/,
    (_, name: string, fallback = "") => env[name] || fallback,
  );
}

function hostOf(address: string): string | undefined {
  const url = URL.parse(address.replace(/^sparse\+/, ""));
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  // A token with a slash in it is read as a host and a path.
  const isCredential = !url.hostname.includes(".") && /[^/]@/.test(url.pathname + url.search + url.hash);
  return PLAIN_HOST.test(url.host) && !LINK_LOCAL.test(url.host) && !isCredential ? url.host : undefined;
}
