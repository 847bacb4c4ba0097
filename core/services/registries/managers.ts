import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";

/** The addresses that a file or the environment names. `main` takes the place of the public registry. */
export interface Addresses {
  main?: string[];
  extra?: string[];
}

/** It may throw where the file is malformed. */
export type Reader = (text: string) => Addresses;

/** Where a package manager learns of its registries. Of several `main` addresses, the first in this order holds. */
export interface Manager {
  /** Whether a folder with these files uses it. `above` has those of the folders above it, within the repository. */
  isUsed(names: string[], above: string[]): boolean;
  variables(env: NodeJS.ProcessEnv): Addresses;
  /** By their path from a folder of the project, or a pattern for their name. */
  projectFiles: [string | RegExp, Reader][];
  userFiles(folders: UserFolders, env: NodeJS.ProcessEnv): [string | undefined, Reader][];
  publicRegistry: string;
}

export interface UserFolders {
  home: string;
  /** `~/.config`, or what stands for it. */
  config: string;
}

const NPM = "https://registry.npmjs.org";
const PYPI = "https://pypi.org";
const REQUIREMENTS = /requirements.*\.(txt|in)$/i;
const YARN_FILES = ["yarn.lock", ".yarnrc.yml"];
const UV_FILES = ["uv.lock", "uv.toml"];

/** The hosts from which a public registry serves its downloads. */
export const DOWNLOAD_HOSTS = new Map([
  ["pypi.org", "files.pythonhosted.org"],
  ["test.pypi.org", "test-files.pythonhosted.org"],
  ["index.crates.io", "static.crates.io"],
  ["proxy.golang.org", "sum.golang.org"],
]);

export const MANAGERS: Record<string, Manager> = {
  // Also pnpm and bun, which read npm's settings.
  npm: {
    isUsed: (names, above) => names.includes("package.json") && !hasAny([...names, ...above], YARN_FILES),
    variables: (env) => ({ main: words(env.BUN_CONFIG_REGISTRY ?? npmVariable(env)) }),
    projectFiles: [
      ["bunfig.toml", readBunfig],
      ["pnpm-workspace.yaml", readPnpmWorkspace],
      [".npmrc", readNpmrc],
      [/^(package-lock|npm-shrinkwrap)\.json$/, readNpmLock],
      ["pnpm-lock.yaml", lockReader(/\btarball: *['"]?([^\s'",}]+)/g)],
      ["bun.lock", lockReader(/": \["[^"\n]+", "(http[^"\n]+)"/g)],
    ],
    userFiles: ({ home, config }, env) => [
      [`${home}/.bunfig.toml`, readBunfig],
      [env.npm_config_userconfig ?? env.NPM_CONFIG_USERCONFIG ?? `${home}/.npmrc`, readNpmrc],
      [`${config}/pnpm/rc`, readNpmrc],
    ],
    publicRegistry: NPM,
  },
  yarn: {
    isUsed: (names, above) => names.includes("package.json") && hasAny([...names, ...above], YARN_FILES),
    variables: (env) => ({ main: words(env.YARN_NPM_REGISTRY_SERVER ?? env.YARN_REGISTRY ?? npmVariable(env)) }),
    projectFiles: [
      [".yarnrc.yml", readYarnrcYml],
      [".npmrc", readNpmrc],
      [".yarnrc", readNpmrc],
      ["yarn.lock", lockReader(/^ +resolved "?([^\s"]+)/gm)],
    ],
    userFiles: ({ home }) => [
      [`${home}/.yarnrc.yml`, readYarnrcYml],
      [`${home}/.npmrc`, readNpmrc],
      [`${home}/.yarnrc`, readNpmrc],
    ],
    publicRegistry: "https://registry.yarnpkg.com",
  },
  pip: {
    isUsed: (names, above) =>
      names.some((name) => REQUIREMENTS.test(name)) ||
      (hasAny(names, ["pyproject.toml", "setup.py"]) && !hasAny([...names, ...above], [...UV_FILES, "poetry.lock"])),
    variables: (env) => ({ main: words(env.PIP_INDEX_URL), extra: words(env.PIP_EXTRA_INDEX_URL, env.PIP_FIND_LINKS) }),
    projectFiles: [
      [REQUIREMENTS, readRequirements],
      ["pip.conf", readPipConf],
      // Without a lock file, it is not known which tool installs the project.
      ["pyproject.toml", (text) => ({ extra: [readUvProject, readPoetry].flatMap((read) => allOf(read(text))) })],
    ],
    userFiles: ({ home, config }, env) =>
      [
        env.PIP_CONFIG_FILE,
        `${config}/pip/pip.conf`,
        `${home}/Library/Application Support/pip/pip.conf`,
        `${home}/.pip/pip.conf`,
        "/etc/pip.conf",
      ].map((file) => [file, readPipConf]),
    publicRegistry: PYPI,
  },
  uv: {
    isUsed: (names, above) => hasAny(names, ["pyproject.toml", ...UV_FILES]) && hasAny([...names, ...above], UV_FILES),
    variables: (env) => ({
      main: words(env.UV_DEFAULT_INDEX ?? env.UV_INDEX_URL),
      extra: words(env.UV_INDEX, env.UV_EXTRA_INDEX_URL).map((index) => index.replace(/^[\w-]+=/, "")),
    }),
    projectFiles: [
      ["uv.toml", readUvToml],
      ["pyproject.toml", readUvProject],
      ["uv.lock", lockReader(/\b(?:registry|url) = "([^"\n]+)"/g)],
    ],
    userFiles: ({ config }, env) =>
      [env.UV_CONFIG_FILE, `${config}/uv/uv.toml`, "/etc/uv/uv.toml"].map((file) => [file, readUvToml]),
    publicRegistry: PYPI,
  },
  poetry: {
    isUsed: (names, above) => names.includes("pyproject.toml") && [...names, ...above].includes("poetry.lock"),
    variables: () => ({}),
    projectFiles: [["pyproject.toml", readPoetry]],
    userFiles: () => [],
    publicRegistry: PYPI,
  },
  cargo: {
    isUsed: (names) => names.includes("Cargo.toml"),
    variables: (env) => ({
      extra: Object.keys(env).flatMap((name) => (/^CARGO_REGISTRIES_\w+_INDEX$/.test(name) ? words(env[name]) : [])),
    }),
    projectFiles: [
      [".cargo/config.toml", readCargoConfig],
      [".cargo/config", readCargoConfig],
      // A lock file names crates.io by its old index on GitHub, which cargo no longer fetches.
      ["Cargo.lock", lockReader(/^source = "(?:sparse|registry)\+(?!https:\/\/github\.com\/rust-lang\/)([^"\n]+)"/gm)],
    ],
    userFiles: ({ home }, { CARGO_HOME = `${home}/.cargo` }) =>
      ["config.toml", "config"].map((name) => [`${CARGO_HOME}/${name}`, readCargoConfig]),
    publicRegistry: "https://index.crates.io",
  },
  go: {
    isUsed: (names) => names.includes("go.mod"),
    variables: (env) => goProxies(env.GOPROXY),
    projectFiles: [],
    userFiles: ({ home, config }, env) =>
      [env.GOENV, `${config}/go/env`, `${home}/Library/Application Support/go/env`].map((file) => [
        file,
        (text) => goProxies(captures(text, /^GOPROXY=(.*)/gm).at(-1)),
      ]),
    publicRegistry: "https://proxy.golang.org",
  },
};

function npmVariable(env: NodeJS.ProcessEnv): string | undefined {
  return env.npm_config_registry ?? env.NPM_CONFIG_REGISTRY;
}

/** Also reads the `.yarnrc` of Yarn 1, which has a space in place of the equals sign. */
function readNpmrc(text: string): Addresses {
  return {
    main: captures(text, /^[ \t]*"?registry"?[ \t=]+["']?([^\s"';]+)/gm).slice(-1),
    extra: captures(text, /^[ \t]*"?@[\w.-]+:registry"?[ \t=]+["']?([^\s"';]+)/gm),
  };
}

/** npm fetches from the configured registry what its lock file has from the public one. */
function readNpmLock(text: string): Addresses {
  return { extra: captures(text, /"resolved": *"([^"\n]+)"/g).filter((url) => !url.startsWith(`${NPM}/`)) };
}

function readPnpmWorkspace(text: string): Addresses {
  const settings: unknown = parseYaml(text, { logLevel: "error" });
  return {
    main: [...strings(settings, "registries.default"), ...strings(settings, "registry")].slice(0, 1),
    extra: strings(settings, "registries.*"),
  };
}

function readBunfig(text: string): Addresses {
  const settings = parseToml(text);
  return {
    main: strings(settings, "install.registry", "install.registry.url"),
    extra: strings(settings, "install.scopes.*", "install.scopes.*.url"),
  };
}

function readYarnrcYml(text: string): Addresses {
  const settings: unknown = parseYaml(text, { logLevel: "error" });
  return { main: strings(settings, "npmRegistryServer"), extra: strings(settings, "npmScopes.*.npmRegistryServer") };
}

function readRequirements(text: string): Addresses {
  const joined = text.replaceAll("\\\n", " ");
  return {
    main: captures(joined, /^[ \t]*(?:-i|--index-url)[ \t=]*["']?([^\s"']+)/gm).slice(-1),
    extra: captures(joined, /^[ \t]*(?:-f|--find-links|--extra-index-url)[ \t=]*["']?([^\s"']+)/gm),
  };
}

/** A value may go on over indented lines. */
function readPipConf(text: string): Addresses {
  const settings = text.replace(/^[ \t]*[#;].*\n?/gm, "");
  return {
    main: captures(settings, /^[ \t]*index[-_]url[ \t]*[=:]\s*(\S+)/gim).slice(-1),
    extra: words(
      ...captures(settings, /^[ \t]*(?:extra[-_]index[-_]url|find[-_]links)[ \t]*[=:](.*(?:\n[ \t].*)*)/gim),
    ),
  };
}

function readUvToml(text: string): Addresses {
  return uvIndexes(parseToml(text));
}

function readUvProject(text: string): Addresses {
  return uvIndexes(valuesAt(parseToml(text), "tool.uv")[0]);
}

function uvIndexes(settings: unknown): Addresses {
  const defaults = valuesAt(settings, "index.*").filter((index) => valuesAt(index, "default")[0] === true);
  return {
    main: [...strings(defaults, "*.url"), ...strings(settings, "index-url")],
    extra: strings(settings, "index.*.url", "extra-index-url.*", "find-links.*", "pip.index-url"),
  };
}

/** A primary source turns PyPI off, unless that is listed too, which it is by its name alone. */
function readPoetry(text: string): Addresses {
  const sources = valuesAt(parseToml(text), "tool.poetry.source.*").map((source) => ({
    url: strings(source, "url")[0] ?? PYPI,
    isPrimary: ["primary", "default"].includes(strings(source, "priority")[0] ?? "primary"),
  }));
  return {
    main: sources.filter(({ isPrimary }) => isPrimary).map(({ url }) => url),
    extra: sources.map(({ url }) => url),
  };
}

/** What replaces crates.io may be a folder, which has no address. Its name then stands for it. */
function readCargoConfig(text: string): Addresses {
  const settings = parseToml(text);
  return {
    main: strings(settings, "source.crates-io.replace-with").map(
      (name) => strings(settings, `source.${name}.registry`, `registries.${name}.index`)[0] ?? name,
    ),
    extra: strings(settings, "registries.*.index"),
  };
}

function goProxies(list: string | undefined): Addresses {
  return { main: words(list?.replace(/[,|]/g, " ")) };
}

/** Lock files are large and written by programs, so a pattern does as well as a parser, and is much faster. */
function lockReader(pattern: RegExp): Reader {
  return (text) => ({ extra: captures(text, pattern) });
}

function allOf({ main = [], extra = [] }: Addresses): string[] {
  return [...main, ...extra];
}

function hasAny(names: string[], wanted: string[]): boolean {
  return wanted.some((name) => names.includes(name));
}

function words(...lists: (string | undefined)[]): string[] {
  return lists.flatMap((list) => list?.match(/\S+/g) ?? []);
}

function captures(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([, captured = ""]) => captured);
}

function strings(settings: unknown, ...paths: string[]): string[] {
  return paths.flatMap((path) => valuesAt(settings, path)).filter((value) => typeof value === "string");
}

/** Follows keys with dots between them, where `*` stands for every key. */
function valuesAt(settings: unknown, path: string): unknown[] {
  let values = [settings];
  for (const key of path.split(".")) {
    values = values
      .flatMap((value) => (value && typeof value === "object" ? Object.entries<unknown>({ ...value }) : []))
      .filter(([name]) => key === "*" || name === key)
      .map(([, value]) => value);
  }
  return values;
}
