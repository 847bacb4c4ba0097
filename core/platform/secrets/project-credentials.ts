import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../../base/disk.ts";
import { unlessItFails } from "../../base/errors.ts";
import { credentialValuesIn } from "../../base/masking/settings-text.ts";
import { isToolSettings } from "../../base/secret-files.ts";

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
