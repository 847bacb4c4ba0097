import { constants, type Dirent, existsSync, lstatSync } from "node:fs";
import module from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname } from "node:path";
import { canAccess, realPath, statOf, textOf } from "../../base/disk.ts";
import { credentialValuesIn } from "../../base/masking/settings-text.ts";
import { contains, realLocation, resolvePath } from "../../base/paths.ts";
import { repositoryOf } from "../../base/project.ts";
import { isLikelySecret, isToolSettings } from "../../base/secret-files.ts";
import { cacheFolder, codeCacheFolder } from "../../base/state-paths.ts";
import { redirectCheckout } from "./clone.ts";
import type { Launch } from "./launch.ts";
import { hostSockets } from "./sockets.ts";
import { showToolchains, showWithoutCredentials } from "./toolchains/toolchains.ts";
import type { View } from "./view.ts";

/** All that Linux shows of the system. The folders that hold the host's sockets, /run, /tmp and /var, are left out. */
const LINUX_SYSTEM = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /nix/var/nix/profiles
  /gnu/store /run/current-system /home/linuxbrew/.linuxbrew /var/cache/fontconfig /var/lib/ca-certificates`.split(
  /\s+/,
);
/** Only root can read these, and in a container the user often is root. */
const SYSTEM_SECRETS = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private".split(" ");
const TEMPLATE_ENDINGS = ["example", "sample", "template"];
/** What macOS hides. It shows the rest, since its programs need far more of the system. */
const MACOS_PRIVATE = ["/Users", "/Volumes", "/private/tmp", "/private/var/run"];

/** Decides what a command may read and write of the host's files. */
export function chooseFiles(launch: Launch, platform = process.platform): void {
  const { view, place } = launch;
  showSystem(view, platform);
  // In a container, `/` may be an account's home.
  for (const folder of [place.home, realLocation(tmpdir())]) if (dirname(folder) !== folder) view.hide(folder);
  const system = new Set(view.entries().map(({ path }) => path));

  if (launch.clone && platform === "linux") redirectCheckout(launch, launch.clone);
  showWorkspace(launch);
  showAllowed(launch);
  showSkills(launch);
  const shown = view.entries().filter(({ path, access }) => access !== "hidden" && !system.has(path));
  const usersFolders = shown.map(({ path }) => path);
  showToolchains(launch);

  hidePalyra(launch);
  hideSecretsAndSockets(launch, usersFolders);
  enforceDenials(launch, usersFolders);
}

function showSystem(view: View, platform: NodeJS.Platform): void {
  if (platform === "darwin") {
    view.set("/", "read");
    for (const path of MACOS_PRIVATE) view.hide(path);
    return;
  }
  for (const path of LINUX_SYSTEM) view.add(path, "read");
  for (const path of SYSTEM_SECRETS.filter((each) => canAccess(each, constants.R_OK))) view.hide(realLocation(path));
}

function showWorkspace({ view, place, roots, settings }: Launch): void {
  view.add(place.cwd, "write");
  for (const root of roots) view.set(root, "write");
  for (const path of settings.sandbox.writable_paths) view.add(resolvePath(place.cwd, path), "write");
  // A project in a subfolder of its repository needs the settings and the dependencies above it.
  for (const repository of roots.flatMap((root) => repositoryOf(root) ?? [])) {
    if (!contains(repository, place.home)) view.show(repository);
  }
}

function showAllowed({ view, place, rules, survey }: Launch): void {
  // The top folder also holds the host's processes and devices.
  const allowed = (kind: "read" | "secret"): string[] =>
    rules
      .find("allow", kind, survey, [place.home])
      .map((path) => (dirname(path) === path ? place.home : path))
      .filter((path) => view.accessAt(path) === "hidden" && realLocation(path) === path);
  const secrets = allowed("secret").flatMap((path) => [path, ...survey.find(path, isSecretOrSocket).matches]);
  for (const path of [...allowed("read"), ...secrets.filter(isLikelySecret)]) view.show(path);
}

/** They are searched for secrets like the user's other folders. The session's own hold none of the user's. */
function showSkills({ view, place, privateFolder }: Launch): void {
  const isSessions = (folder: string): boolean =>
    [place.stateRoot, dirname(privateFolder)].some((own) => contains(own, folder));
  for (const folder of place.readable) if (!isSessions(folder) && existsSync(folder)) view.show(folder);
}

function hidePalyra({ view, place, privateFolder }: Launch): void {
  const own = [place.stateRoot, place.configFile, codeCacheFolder(), dirname(privateFolder)];
  for (const path of own.filter(existsSync)) view.hide(realLocation(path));
  // It holds other projects' clones and caches, and may hold this workspace.
  const cache = realLocation(cacheFolder());
  if (view.accessAt(cache) !== "hidden" && existsSync(cache)) view.set(cache, "hidden");
  // Node keeps Palyra's compiled code there too.
  const compiled = process.env.NODE_COMPILE_CACHE && module.getCompileCacheDir?.();
  if (compiled) view.lock(realLocation(compiled));
  for (const folder of place.readable.filter(existsSync)) view.show(folder);
}

function hideSecretsAndSockets(launch: Launch, folders: string[]): void {
  const { view, survey } = launch;
  const sockets = hostSockets();
  // A socket may have been bound by a relative path, or in a container that shares the folder.
  const names = new Set(sockets.map((path) => basename(path)));
  const isHosts = (path: string): boolean => names.has(basename(path)) || statOf(path)?.uid !== process.getuid?.();
  for (const path of sockets) if (view.accessAt(path) !== "hidden" && existsSync(path)) view.hide(realLocation(path));

  for (const { matches, closed } of folders.map((folder) => survey.find(folder, isSecretOrSocket))) {
    // A command could open a closed folder, and read what no search has seen.
    for (const path of closed) view.hide(path);
    for (const path of matches) {
      if (!statOf(path)?.isSocket()) hideSecret(launch, path);
      else if (isHosts(path)) view.hide(realLocation(path));
    }
  }
}

function isSecretOrSocket(path: string, entry: Dirent): boolean {
  return entry.isSocket() || (!entry.isDirectory() && (isLikelySecret(path) || isToolSettings(path)));
}

function hideSecret(launch: Launch, named: string): void {
  const { view, rules } = launch;
  const real = realLocation(named);
  if (view.accessAt(real) === "hidden" || !statOf(real)?.isFile()) return;
  const holdsToken = (): boolean =>
    !rules.covers("allow", "secret", real) && credentialValuesIn(textOf(real)).length > 0;
  if (!(rules.isSecret(named, real) || (isToolSettings(named) && holdsToken())) || isUnchangedTemplate(real)) return;
  // It names the project's registry, which the tool needs.
  if (isToolSettings(named)) showWithoutCredentials(launch, real);
  else view.hide(real);
}

/** After `cp .env.example .env`, the project must be able to load it. */
function isUnchangedTemplate(path: string): boolean {
  const templates = TEMPLATE_ENDINGS.map((ending) => `${path}.${ending}`);
  return templates.some((template) => isRegularFile(template) && textOf(template) === (textOf(path) || undefined));
}

/** A link, also a hard one, could lead to the secret itself. */
function isRegularFile(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.isFile() && stats.nlink === 1;
}

function enforceDenials({ view, rules, survey }: Launch, folders: string[]): void {
  const denied = (kind: "read" | "edit"): string[] =>
    rules
      .find("deny", kind, survey, folders)
      .map((path) => realPath(path))
      .filter(existsSync);
  for (const path of denied("read")) view.hide(path);
  for (const path of denied("edit")) view.lock(path);
}
