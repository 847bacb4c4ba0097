import { constants } from "node:fs";
import { cp, readdir } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { exists, textOf } from "../../../base/disk.ts";
import type { Launch } from "../launch.ts";
import { cargoHomeOf, toolFolders } from "./toolchains.ts";

/** A command can write a lock file, so what is read from one must not lead out of a cache. */
const LEAVES_FOLDER = /(^|\/)\.\.(\/|$)/;

/**
 * Copies into a new cache what the project's lock files name and the user has downloaded already, so that it builds
 * without the network. The rest of the user's caches belongs to other projects.
 */
export async function copyDependencies(
  launch: Launch,
  platform: NodeJS.Platform,
  into: Record<"crates" | "goModules" | "corepack" | "pnpmHome", string>,
): Promise<void> {
  const { env, place, survey, project, rules } = launch;
  const folders = toolFolders(launch, platform);
  const read = (name: string): string =>
    survey
      .find(place.root, (_, entry) => entry.name === name && entry.isFile())
      .matches.map(textOf)
      .join("\n");
  const copy = async (from: string, to: string, names: string[]): Promise<void> => {
    for (const name of new Set(names)) {
      const source = join(from, name);
      if (LEAVES_FOLDER.test(name) || !exists(source) || rules.covers("deny", "read", source)) continue;
      const options = { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE };
      // What cannot be copied is downloaded.
      await cp(source, join(to, name), options).catch(() => {});
    }
  };

  const registry = join(cargoHomeOf(launch), "registry");
  const registries = await readdir(join(registry, "index")).catch(() => []);
  if (registries.length > 0) await copy(registry, into.crates, crateFiles(read("Cargo.lock"), registries));

  const goSettings = textOf(env.GOENV || join(folders.nativeConfig, "go/env"));
  const goSetting = (name: string): string | undefined =>
    env[name] || new RegExp(`^${name}=(.*\\S)`, "m").exec(goSettings)?.[1];
  const goPath = goSetting("GOPATH")?.split(delimiter)[0] ?? join(place.home, "go");
  const goModules = goSetting("GOMODCACHE") ?? join(goPath, "pkg/mod");
  if (exists(goModules)) await copy(goModules, into.goModules, moduleFiles(read("go.sum")));

  const corepack = env.COREPACK_HOME || join(env.XDG_CACHE_HOME || join(place.home, ".cache"), "node/corepack");
  const pinned = textOf(join(project, "package.json")).matchAll(/"packageManager"\s*:\s*"(\w+)@([\w.-]+)/g);
  const defaults = textOf(join(corepack, "lastKnownGood.json")).matchAll(/"(\w+)"\s*:\s*"([\w.-]+)/g);
  const managers = [...pinned, ...defaults].map(([, name, version]) => `${name}/${version}`);
  await copy(corepack, into.corepack, ["lastKnownGood.json", ...managers.map((manager) => `v1/${manager}`)]);
  await copy(join(folders.pnpm, ".tools"), join(into.pnpmHome, ".tools"), managers);
}

function crateFiles(lockFile: string, registries: string[]): string[] {
  const crates = [...lockFile.matchAll(/^name = "([\w-]+)"\s+version = "([\w.+-]+)"\s+source = /gm)];
  return registries.flatMap((registry) => [
    `index/${registry}/config.json`,
    ...crates.flatMap(([, name = "", version]) => [
      `index/${registry}/.cache/${indexPathOf(name.toLowerCase())}`,
      `cache/${registry}/${name}-${version}.crate`,
    ]),
  ]);
}

function indexPathOf(crate: string): string {
  if (crate.length < 3) return `${crate.length}/${crate}`;
  return crate.length === 3 ? `3/${crate[0]}/${crate}` : `${crate.slice(0, 2)}/${crate.slice(2, 4)}/${crate}`;
}

function moduleFiles(sums: string): string[] {
  // Go writes a capital letter as `!` and the small one.
  const escaped = sums.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`);
  return [...escaped.matchAll(/^(\S+) (v[^\s/]+)(\/go\.mod)? /gm)].flatMap(([, path, version, onlyMod]) =>
    (onlyMod ? ["mod", "info"] : ["zip", "ziphash"]).map((kind) => `cache/download/${path}/@v/${version}.${kind}`),
  );
}
