import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../../base/disk.ts";
import { unlessItFails } from "../../base/errors.ts";
import { Masker } from "../../base/masking/masker.ts";
import { credentialValuesIn } from "../../base/masking/settings-text.ts";
import { credentialsIn } from "../../base/masking/variables.ts";
import { isToolSettings } from "../../base/secret-files.ts";
import { loginEnvironment } from "../environment.ts";
import { type KeySources, knownKeys } from "./redact.ts";

/** For Palyra's own keys, and the credentials in its environment, the login shell's and providers' headers, and `more`. */
export async function loadMasker(sources: KeySources, signal?: AbortSignal, more: string[] = []): Promise<Masker> {
  const settings = sources.settings();
  const login = await loginEnvironment(sources.env, settings, signal);
  const headers = Object.values(settings.providers).map((provider) => provider.headers ?? {});
  const named = [sources.env, login, ...headers].flatMap((values) => Object.entries(values));
  const keys = knownKeys({ ...sources, env: { ...login, ...sources.env } });
  return new Masker([...keys, ...more, ...named.flatMap(([name, value]) => credentialsIn(name, value))]);
}

/** Deep enough for `packages/api/.cargo/config.toml`. */
const MAX_DEPTH = 3;
const MAX_FOLDERS = 500;
const NOT_ENTERED = new Set([".git", "node_modules"]);

/** The files near the top of a project that tools read their settings from. */
export function findToolSettings(root: string): string[] {
  // CI systems put their token there, as a header.
  const files = [join(root, ".git", "config")];
  const folders = [{ folder: root, depth: 0 }];
  for (const { folder, depth } of folders) {
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) {
        if (isToolSettings(path)) files.push(path);
      } else if (depth < MAX_DEPTH && folders.length < MAX_FOLDERS && !NOT_ENTERED.has(entry.name)) {
        folders.push({ folder: path, depth: depth + 1 });
      }
    }
  }
  return files;
}

export function credentialsInFiles(files: string[]): string[] {
  return files.flatMap((file) => credentialValuesIn(textOf(file)));
}

function entriesOf(folder: string): Dirent[] {
  // No tool can read what is in it either.
  return unlessItFails(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}
