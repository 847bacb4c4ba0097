import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PalyraError, unlessItFails } from "../../../base/errors.ts";
import type { Disk } from "../disk.ts";
import type { Change } from "../version.ts";
import { foldersAbove } from "./folders.ts";

/** By their plain form: quotes, dashes, and the Cyrillic, Greek and phonetic letters that are drawn like Latin ones. */
const LOOKALIKES: Record<string, string> = {
  "'": "\u2018\u2019\u201A\u201B\u2032\u02B9\u02BB\u02BC",
  '"': "\u201C\u201D\u201E\u201F",
  "-": "\u2010\u2012\u2013\u2014\u2015\u2212",
  A: "\u0410\u0391",
  B: "\u0412\u0392",
  C: "\u0421",
  E: "\u0415\u0395",
  H: "\u041D\u0397",
  I: "\u0406\u0399",
  J: "\u0408",
  K: "\u041A\u039A",
  M: "\u041C\u039C",
  N: "\u039D",
  O: "\u041E\u039F",
  P: "\u0420\u03A1",
  S: "\u0405",
  T: "\u0422\u03A4",
  X: "\u0425\u03A7",
  Y: "\u04AE\u03A5",
  Z: "\u0396",
  a: "\u0430\u0251",
  c: "\u0441",
  d: "\u0501",
  e: "\u0435",
  g: "\u0261",
  h: "\u04BB",
  i: "\u0456",
  j: "\u0458",
  l: "\u04CF",
  o: "\u043E\u03BF",
  p: "\u0440",
  s: "\u0455",
  x: "\u0445",
  y: "\u0443",
};
const PLAIN_FORMS = new Map(
  Object.entries(LOOKALIKES).flatMap(([plain, others]) => others.split("").map((other) => [other, plain] as const)),
);

/** Refuses a new file or folder whose name could not be told from another in its folder. `changes` are arranged. */
export function refuseLookalikes(disk: Disk, changes: Change[]): void {
  const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const folders = new Map<string, Map<string, string>>();
  for (const { path } of changes.filter(({ before }) => !before)) {
    const folder = dirname(path);
    const taken = folders.get(folder) ?? byAppearance(pathsIn(disk, folder).filter((other) => !removed.has(other)));
    folders.set(folder, taken);
    const other = taken.get(appearanceOf(path));
    if (other !== undefined) {
      const wayOut = "Use that name, or one that looks different.";
      throw new PalyraError("precondition", `${describe(disk, path, other)}, so it was not created. ${wayOut}`);
    }
    taken.set(appearanceOf(path), path);
  }
}

/** For a path that does not exist, a sentence about the name that was probably meant, if there is one. */
export function lookalikeHint(disk: Disk, path: string): string | undefined {
  const missing = foldersAbove(disk.root, path).findLast((folder) => !disk.stats(folder)) ?? path;
  const other = byAppearance(pathsIn(disk, dirname(missing))).get(appearanceOf(missing));
  return other === undefined || other === missing ? undefined : `${describe(disk, missing, other)}. Use that name.`;
}

function describe(disk: Disk, path: string, other: string): string {
  return `${escaped(disk.name(path))} looks like ${escaped(disk.name(other))}, but has other characters`;
}

/** As a JSON string in ASCII, which shows the difference and can be pasted into a tool's arguments. */
function escaped(name: string): string {
  return JSON.stringify(name).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function pathsIn(disk: Disk, folder: string): string[] {
  if (!disk.stats(folder)?.isDirectory()) return [];
  // A folder may take new files and yet not be listed.
  return unlessItFails(() => readdirSync(folder).map((name) => join(folder, name))) ?? [];
}

function byAppearance(paths: string[]): Map<string, string> {
  return new Map(paths.map((path) => [appearanceOf(path), path]));
}

/** The same for names that a reader cannot tell apart. Superscripts and circled numbers do look different from digits. */
function appearanceOf(path: string): string {
  const name = basename(path);
  if (!/[^ -~]/.test(name)) return name.trim();
  return name
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/\P{No}+/gu, (text) => text.normalize("NFKD"))
    .replace(/[^ -~]/g, (unit) => PLAIN_FORMS.get(unit) ?? unit)
    .trim();
}
