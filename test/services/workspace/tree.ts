import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** All that is under `root` but `skipped`, as a line for each name: its mode, and its bytes or its target. */
export function tree(root, skipped = [".git"]) {
  const entries = {};
  const visit = (folder) => {
    for (const name of readdirSync(join(root, folder)).filter((child) => !skipped.includes(child))) {
      const key = folder + name;
      const path = join(root, key);
      const stats = lstatSync(path);
      const mode = (stats.mode & 0o7777).toString(8);
      if (stats.isSymbolicLink()) entries[key] = `-> ${readlinkSync(path)}`;
      else entries[key] = stats.isDirectory() ? `${mode} folder` : `${mode} ${readFileSync(path, "latin1")}`;
      if (stats.isDirectory()) visit(`${key}/`);
    }
  };
  visit("");
  return entries;
}

export function envelope(...lines) {
  return ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n");
}
