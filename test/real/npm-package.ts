import { execFileSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { folder } from "../support/folder.ts";
import { CHECKOUT } from "./vscode/package.ts";

const npm = (cwd, ...args) => execFileSync("npm", [...args, "--silent"], { cwd, encoding: "utf8" }).trim();

/** Packs a copy of the checkout. Packing builds, and a build empties the dist/ that other test files are using. */
export function packTarball() {
  const copy = folder();
  const filter = (path) => ![".git", "dist", "node_modules"].includes(basename(path));
  cpSync(CHECKOUT, copy.root, { recursive: true, filter });
  symlinkSync(join(CHECKOUT, "node_modules"), copy.path("node_modules"));
  return copy.path(npm(copy.root, "pack").split("\n").at(-1));
}

/** Installs Palyra far from the checkout, and returns the path of its command. */
export function installPackage(source) {
  const dir = folder({ "package.json": "{}" });
  npm(dir.root, "install", "--no-audit", "--no-fund", "--prefer-offline", source);
  return dir.path("node_modules/.bin/palyra");
}
