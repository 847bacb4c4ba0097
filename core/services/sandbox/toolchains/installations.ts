import { closeSync, lstatSync, openSync, readdirSync, readlinkSync, readSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { ancestry, exists, statOf, textOf } from "../../../base/disk.ts";
import { unlessItFails } from "../../../base/errors.ts";
import { holdsCredential } from "../../../base/masking/settings-text.ts";
import { contains } from "../../../base/paths.ts";
import { isLikelySecret } from "../../../base/secret-files.ts";
import { isSettled } from "../../workspace/disk.ts";

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Where compilers, runtimes and their version managers live in a home folder. */
const IN_HOME = words(`.nvm .fnm .volta .nodenv .bun/bin .deno/bin .asdf .pyenv .rbenv .rubies .rvm .gem/ruby .rustup
  .cargo/bin .goenv go/bin .sdkman .jdks .m2/repository .gradle/jdks .gradle/wrapper .dotnet .nuget/packages .ghcup .opam
  .nix-profile miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda/envs .virtualenvs .yarn/berry/cache
  .local/lib .local/pipx/venvs .local/pipx/shared .tool-versions .nvmrc .node-version .python-version .ruby-version
  Library/Python Library/Java Library/Caches/ms-playwright Library/Caches/Cypress Library/Caches/pypoetry/virtualenvs
  Library/pnpm/global Library/pnpm/nodejs Library/pnpm/.tools .cache/puppeteer`);
const IN_DATA_HOME = words(`pipx/venvs pipx/shared uv/python uv/tools fnm mise/installs mise/shims virtualenvs gem/ruby
  yarn/berry/cache pnpm/global pnpm/nodejs pnpm/.tools`);
const IN_CACHE_HOME = words("ms-playwright Cypress pypoetry/virtualenvs");

const TOOLCHAIN_VARIABLES = words(`JAVA_HOME GOROOT RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX MAMBA_ROOT_PREFIX PYENV_ROOT
  RBENV_ROOT NVM_DIR FNM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR ANDROID_HOME DOTNET_ROOT`);
const CERTIFICATE_VARIABLES = words(`SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
  PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO npm_config_cafile NPM_CONFIG_CAFILE`);
const VARIABLES = ["PATH", "HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", ...TOOLCHAIN_VARIABLES, ...CERTIFICATE_VARIABLES];

/** These mark a version manager, which is often a clone of its repository and still no project. */
const MANAGER_MARKS = words(`nvm.sh asdf.sh libexec/pyenv libexec/rbenv libexec/nodenv libexec/goenv scripts/rvm
  Library/Homebrew shims/python shims/ruby shims/node`);
/** A folder with one of these is a toolchain as a whole. */
const TOOLCHAIN_MARKS = MANAGER_MARKS.concat(
  words(`conda-meta pkg/tool lib/jrt-fs.jar jre/lib lib/rustlib update-hashes node-versions tools/image/node host/fxr
    bin/sdkman-init.sh licenses/android-sdk-license`),
);
/** A `lib` folder with one of these holds installed libraries, and not somebody's source. */
const LIBRARY = /^(node_modules|(python|pypy)\d.*|ruby|perl5|pkgconfig)$|\.(so(\.\d+)*|dylib|a|jar)$/;
const INSTALLED_PARTS = words("bin lib lib64 libexec include share pyvenv.cfg");
const PROJECT_MARKS = words(`.git .hg package.json pyproject.toml setup.py requirements.txt Cargo.toml go.mod Gemfile
  pom.xml build.gradle CMakeLists.txt Makefile`);

/** The folders of a toolchain that are searched for credentials, and those whose every subfolder is. */
const SEARCHED = /^(etc|bin|installation|conda|activate\.d|conda-meta|pkgs)$/;
const HOLDS_VERSIONS = /^(versions|node-versions|node|python|installs|envs|venvs|\.?virtualenvs)$/;
const SETTINGS_FILE = /\/(\.?npmrc|pip\.conf|\.condarc|\.mambarc|bin\/(post)?activate|activate\.d\/env_vars\.sh)$/;
/** The variables of a conda environment, and the addresses that its packages came from. */
const PRIVATE_FILE = /\/(conda-meta\/(state|history)|pkgs\/urls(\.txt)?)$/;

/** The system's own programs, and Windows' under WSL. They are many, and slow to look through. */
const NOT_SEARCHED = /^(\/usr)?\/s?bin$|^\/mnt\/[a-z]\/|^\/(nix|gnu)\/store\//;
/** A script, and the executable formats of Linux and macOS. */
const PROGRAM_START = /^(2321|7f454c46|c[ef]faedfe|cafebabe)/;
const MAX_SCRIPT_BYTES = 64 * 1024;
/** Each takes a mount, which slows every command. */
const MAX_SINGLE_PROGRAMS = 32;
const MAX_LINKS = 40;

export interface Search {
  homes: string[];
  /** Commands can put anything in these, so nothing there says what else they may see. */
  writable: string[];
  /** Folders that may hold a virtualenv of the project's. */
  projects: string[];
  env: NodeJS.ProcessEnv;
}

/** Where a path leads, and each link on the way, with its target. */
export interface LinkChain {
  real: string;
  links: [link: string, target: string][];
}

/** Undefined if a link on the way is one that a command could have made. */
export function followLinks(path: string, writable: string[]): LinkChain | undefined {
  const route: LinkChain = { real: "/", links: [] };
  const ahead = path.split("/").reverse();
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    const next = join(route.real, name);
    const target = targetOf(next);
    if (target === undefined) {
      route.real = next;
      continue;
    }
    if (route.links.length >= MAX_LINKS || writable.some((folder) => contains(folder, next))) return undefined;
    route.links.push([next, resolve(route.real, target)]);
    if (isAbsolute(target)) route.real = "/";
    ahead.push(...target.split("/").reverse());
  }
  return route;
}

/** The programs that the user has installed, and what they need to run. It holds until `isCurrent` says otherwise. */
export class Installations {
  readonly shown = new Set<string>();
  readonly links = new Map<string, string>();
  /** Files in what is shown that hold credentials, or may. */
  readonly secrets = new Set<string>();
  readonly settings = new Set<string>();
  readonly #search: Search;
  readonly #key: string;
  /** The change time of all that was read. NaN if that was too recent to rely on. */
  readonly #changedAt = new Map<string, number | undefined>();

  constructor(search: Search) {
    const { homes, projects, env } = (this.#search = search);
    this.#key = keyOf(search);
    const named = (variables: string[]): string[] => variables.flatMap((name) => env[name]?.split(delimiter) ?? []);
    for (const home of homes) {
      this.#addKnown(home, IN_HOME);
      this.#addKnown(env.XDG_DATA_HOME || join(home, ".local/share"), IN_DATA_HOME);
      this.#addKnown(env.XDG_CACHE_HOME || join(home, ".cache"), IN_CACHE_HOME);
    }
    for (const path of named(TOOLCHAIN_VARIABLES)) this.#follow(path, (real) => this.#addInstallation(real));
    for (const path of named(CERTIFICATE_VARIABLES)) this.#follow(path, (real) => this.#addCertificates(real));
    for (const path of named(["PATH"])) this.#follow(path, (real) => this.#addPrograms(real));
    const virtualenvs = projects.flatMap((project) => [join(project, ".venv"), join(project, "venv")]);
    for (const folder of [...virtualenvs, ...named(["VIRTUAL_ENV"])]) this.#addInterpreterOf(folder);
  }

  isCurrent(search: Search): boolean {
    return keyOf(search) === this.#key && [...this.#changedAt].every(([path, at]) => statOf(path)?.ctimeMs === at);
  }

  /** Gives `add` the real path. If it takes that, the links that lead there are shown too. */
  #follow(path: string, add: (real: string) => boolean): void {
    if (!isAbsolute(path)) return;
    const { writable } = this.#search;
    const route = followLinks(path, writable);
    if (!route) return;
    for (const [link] of route.links) this.#watch(dirname(link));
    const isWritable = writable.some((folder) => contains(folder, route.real));
    if (!exists(route.real)) this.#watch(route.real);
    else if (isWritable || add(route.real)) for (const [link, target] of route.links) this.links.set(link, target);
  }

  #addKnown(parent: string, names: string[]): void {
    for (const path of names.map((name) => join(parent, name))) {
      if (exists(path)) this.#follow(path, (real) => !this.#isProject(real) && this.#show(real));
      else this.#watch(ancestry(path).find(exists) ?? path);
    }
  }

  #addCertificates(path: string): boolean {
    const isFolder = statOf(path)?.isDirectory();
    const isCertificates = isFolder
      ? this.#list(path).every((name) => /\.(pem|crt|cer|r?\d+)$/.test(name))
      : /^(?![^]*PRIVATE KEY)[^]*-----BEGIN (TRUSTED )?CERTIFICATE/.test(textOf(path));
    // The system's own, of which some are named like keys.
    if (!isCertificates || /^\/(etc|usr)\//.test(path)) return isCertificates;
    return this.#show(path);
  }

  /** A folder of PATH. */
  #addPrograms(folder: string): boolean {
    if (NOT_SEARCHED.test(folder)) return true;
    const paths = this.#list(folder).map((name) => join(folder, name));
    if (!this.#addOwnerOf(folder)) {
      // It may be a project's folder, or the downloads.
      const isForPrograms = /^s?bin$/.test(basename(folder)) && !this.#isInProject(folder);
      const programs = paths.filter(isProgram);
      if (isForPrograms || programs.length === paths.length) this.#show(folder);
      else for (const path of programs.slice(0, MAX_SINGLE_PROGRAMS)) this.#follow(path, (real) => this.#show(real));
      for (const path of paths) this.#checkScript(path);
    }
    for (const path of paths.filter((each) => targetOf(each) !== undefined)) {
      this.#follow(path, (real) => this.#addProgram(real));
    }
    return true;
  }

  /** What a link on PATH leads to. */
  #addProgram(path: string): boolean {
    if (this.#isShown(path) || NOT_SEARCHED.test(dirname(path))) return true;
    if (!isProgram(path)) return false;
    this.#addOwnerOf(dirname(path));
    if (!this.#isShown(path)) this.#checkScript(path);
    return this.#show(path);
  }

  /** Adds what a folder of programs is a part of. False if that leaves the folder itself out. */
  #addOwnerOf(folder: string): boolean {
    const modules = ancestry(folder).findLast((each) => basename(each) === "node_modules");
    if (modules && !this.#isShown(modules)) {
      this.#show(modules);
      // Build tools keep a project's compiled source there.
      for (const name of [".cache", ".vite"]) this.secrets.add(join(modules, name));
    }
    const wasShown = this.#isShown(folder);
    const prefix = modules ? dirname(dirname(modules)) : dirname(folder);
    const isPart = modules ? modules.endsWith("/lib/node_modules") : /^(s?bin|shims|condabin)$/.test(basename(folder));
    return (isPart && this.#addInstallation(prefix) && this.#isShown(folder)) || wasShown;
  }

  #addInstallation(prefix: string): boolean {
    // These hold much else beside programs.
    const isShared = this.#holdsHome(prefix) || /\/\.local$|^\/usr(\/local)?$/.test(prefix);
    if (isShared || this.#isProject(prefix)) return false;
    this.#watch(prefix);
    if (hasAny(prefix, TOOLCHAIN_MARKS)) return this.#show(prefix);
    if (!this.#list(join(prefix, "lib")).some((name) => LIBRARY.test(name))) return false;
    for (const name of INSTALLED_PARTS) {
      this.#follow(join(prefix, name), (real) => contains(prefix, real) && this.#show(real));
    }
    for (const name of ["etc/npmrc", "pip.conf"]) this.settings.add(join(prefix, name));
    return true;
  }

  /** A command can write this file, so it can lead to an installation of Python, and to nothing else. */
  #addInterpreterOf(virtualenv: string): void {
    const file = join(virtualenv, "pyvenv.cfg");
    this.#watch(file);
    const programs = /^home *= *(.*\S)/m.exec(textOf(file))?.[1] ?? "";
    this.#follow(programs, (real) => {
      const lib = join(dirname(real), "lib");
      const isPython = this.#list(lib).some((name) => /^(python|pypy)\d/.test(name) && hasAny(lib, [`${name}/os.py`]));
      return isPython && this.#addInstallation(dirname(real));
    });
  }

  #show(path: string): boolean {
    if (this.#holdsHome(path)) return false;
    if (this.shown.has(path)) return true;
    this.shown.add(path);
    this.#findSecrets(path);
    return true;
  }

  #findSecrets(folder: string): void {
    for (const name of this.#list(folder)) {
      const path = join(folder, name);
      const isSearched = SEARCHED.test(name) || HOLDS_VERSIONS.test(name) || HOLDS_VERSIONS.test(basename(folder));
      if (SETTINGS_FILE.test(path)) this.settings.add(path);
      else if (PRIVATE_FILE.test(path) || (isLikelySecret(path) && statOf(path)?.isFile())) this.secrets.add(path);
      else if (isSearched && targetOf(path) === undefined) this.#findSecrets(path);
    }
  }

  /** People write tokens into their own scripts. */
  #checkScript(path: string): void {
    const stats = statOf(path);
    if (!stats?.isFile() || stats.size > MAX_SCRIPT_BYTES || targetOf(path) !== undefined) return;
    this.#watch(path);
    const text = textOf(path);
    if (!text.includes("\0") && holdsCredential(text)) this.secrets.add(path);
  }

  #isShown(path: string): boolean {
    return ancestry(path).some((each) => this.shown.has(each));
  }

  #holdsHome(path: string): boolean {
    return this.#search.homes.some((home) => contains(path, home));
  }

  #isProject(folder: string): boolean {
    return hasAny(folder, PROJECT_MARKS) && !hasAny(folder, MANAGER_MARKS);
  }

  /** The home folder is no project, though it may be a repository of settings. */
  #isInProject(folder: string): boolean {
    return ancestry(folder).some((each) => !this.#holdsHome(each) && this.#isProject(each));
  }

  #list(folder: string): string[] {
    if (!statOf(folder)?.isDirectory()) return [];
    this.#watch(folder);
    return unlessItFails(() => readdirSync(folder)) ?? [];
  }

  #watch(path: string): void {
    if (this.#changedAt.has(path)) return;
    const stats = statOf(path);
    this.#changedAt.set(path, stats && (isSettled(stats, Date.now()) ? stats.ctimeMs : Number.NaN));
  }
}

function keyOf({ env, ...rest }: Search): string {
  return JSON.stringify([rest, VARIABLES.map((name) => env[name])]);
}

function hasAny(folder: string, names: string[]): boolean {
  return names.some((name) => exists(join(folder, name)));
}

/** Undefined for what is no link. */
export function targetOf(path: string): string | undefined {
  return unlessItFails(() =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined,
  );
}

/** The mode alone does not tell, since all that was copied from some drives is executable. */
function isProgram(path: string): boolean {
  const stats = statOf(path);
  if (!stats?.isFile() || (stats.mode & 0o111) === 0) return false;
  const start = Buffer.alloc(4);
  try {
    const descriptor = openSync(path, "r");
    readSync(descriptor, start);
    closeSync(descriptor);
  } catch {
    return false;
  }
  return PROGRAM_START.test(start.toString("hex"));
}
