import { join } from "node:path";
import { type Listings, realPath, statOf } from "../../base/disk.ts";

/** `path` is as the program would print it, and `real` has links resolved. */
interface Entry {
  path: string;
  real: string;
  isFolder: boolean;
}

/** Which entries a recursive search opens. */
export type TreeFilter = (entry: Entry) => boolean;

/** A folder that a command reads recursively. */
export interface Tree {
  path: string;
  real: string;
  opens: TreeFilter;
  followsLinks: boolean;
}

interface Visitor {
  /** Picks the plain files that are of interest, which spares the others the slower filter. */
  heeds(file: string): boolean;
  entersLink(real: string): boolean;
  visit(entry: Entry, isLink: boolean): void;
}

/** Visits the folders, links and heeded files that the command opens. False if the tree is too large to check. */
export function walkTree(tree: Tree, listings: Listings, visitor: Visitor): boolean {
  const folders = new Map([[tree.real, tree.path]]);
  for (const [folder, printed] of folders) {
    const entries = listings.of(folder);
    if (!entries) return false;
    for (const dirent of entries) {
      const isLink = dirent.isSymbolicLink();
      const matters = isLink ? tree.followsLinks : dirent.isDirectory() || visitor.heeds(`${folder}/${dirent.name}`);
      if (!matters) continue;
      const real = isLink ? realPath(join(folder, dirent.name)) : join(folder, dirent.name);
      const isFolder = (isLink ? statOf(real) : dirent)?.isDirectory() ?? false;
      const entry = { path: `${printed.replace(/\/$/, "")}/${dirent.name}`, real, isFolder };
      if (!tree.opens(entry)) continue;
      visitor.visit(entry, isLink);
      if (isFolder && !folders.has(real) && (!isLink || visitor.entersLink(real))) folders.set(real, entry.path);
    }
  }
  return true;
}
