import { createHash } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { textOf } from "../approvals/shell/disk.ts";
import { passwordsIn } from "../secrets/url-passwords.ts";
import { isCredentialName } from "../secrets/variables.ts";
import { contains } from "../workspace/boundary.ts";
import { realLocation } from "../workspace/paths.ts";
import type { Launch } from "./launch.ts";

/** Where compilers, runtimes and their version managers live in a home folder. None of these holds credentials. */
const TOOLCHAINS =
  `.nvm .fnm .volta .bun/bin .deno/bin .asdf .tool-versions .pyenv .rbenv .rvm .gem/ruby .rustup .cargo/bin
  .sdkman .jdks .m2/repository .gradle/jdks .gradle/wrapper .nuget/packages .ghcup .opam .nix-profile go/bin sdk
  miniconda3 anaconda3 miniforge3 .conda/envs .virtualenvs .local/bin .local/lib .local/pipx .local/share/pipx
  .local/share/uv/python .local/share/uv/tools .local/share/fnm .local/share/mise .local/share/virtualenvs
  .cache/ms-playwright .cache/puppeteer .cache/Cypress .cache/pypoetry/virtualenvs`.split(/\s+/);

/** Settings that name registries, and may hold credentials for them. */
const SETTINGS = ".npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .gitconfig".split(
  " ",
);

/** These name a toolchain's folder, or certificates. */
const VARIABLES = `JAVA_HOME GOROOT RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR ANDROID_HOME DOTNET_ROOT
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT`.split(/\s+/);

/** Shows the programs that the user has installed outside the system's folders, read-only. */
export function showToolchains(launch: Launch): void {
  const { view, place, env } = launch;
  const homes = [...new Set([place.home, ...accountHome()])];
  const onPath = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const paths = [
    ...homes.flatMap((home) => TOOLCHAINS.map((name) => join(home, name))),
    ...VARIABLES.flatMap((name) => env[name] ?? []).filter((path) => isAbsolute(path)),
    ...onPath.flatMap((folder) => [folder, ...installationOf(folder)]),
  ];
  for (const path of paths.filter(existsSync)) {
    if (!homes.some((home) => contains(realLocation(path), home))) view.add(path, "read");
  }
  for (const path of SETTINGS.map((name) => join(place.home, name)).filter(existsSync)) {
    if (view.accessAt(path) === "hidden") showWithoutCredentials(launch, path);
  }
}

/** Shows a tool's settings without the lines and passwords that are credentials. */
export function showWithoutCredentials({ view, privateFolder }: Launch, path: string): void {
  const text = textOf(path);
  const cleaned = text.split("\n").filter(isNoCredential).map(withoutPasswords).join("\n");
  if (cleaned === text && realLocation(path) === path) return view.show(path);
  const copy = join(privateFolder, createHash("sha256").update(cleaned).digest("hex"));
  if (!existsSync(copy)) writeFileSync(copy, cleaned);
  view.set(path, "read", copy);
}

/** A line that only refers to a variable, as `_authToken=${NPM_TOKEN}` does, holds none. */
function isNoCredential(line: string): boolean {
  const [, name = "", value = ""] = /^(.*?)(?:=|: |" )(.*)$/s.exec(line) ?? [];
  const isCredential = isCredentialName(name.trim()) || /(authident|extraheader)\W*$/i.test(name);
  return !isCredential || /^\W*\$\{\w+\??\}\W*$/.test(value);
}

function withoutPasswords(line: string): string {
  return passwordsIn(line).length > 0 ? line.replace(/\/\/\S*@/g, "//").replace(/\?\S*/g, "") : line;
}

/** The folder around a `bin` folder, if programs were installed there. A project's own `bin` has none. */
function installationOf(folder: string): string[] {
  const parent = dirname(folder);
  const has = (name: string): boolean => existsSync(join(parent, name));
  if (basename(parent) === "node_modules") return [parent];
  const isInstallation = (has("lib") || has("libexec")) && !has(".git") && basename(parent) !== ".local";
  return isInstallation ? [parent] : [];
}

/** `HOME` may name another folder than the one that the account's toolchains are in. */
function accountHome(): string[] {
  try {
    return [realLocation(userInfo().homedir)];
  } catch {
    // The user id has no account, as in many containers.
    return [];
  }
}
