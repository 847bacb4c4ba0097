import { resolve } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { isInside, realLocation, resolvePath } from "../../../base/paths.ts";
import { isFolder } from "../../../base/project.ts";
import { isLikelySecret } from "../../../base/secret-files.ts";
import type { Services } from "../../../platform/services.ts";
import { assertChangeable, boundaryOf } from "../../../services/workspace/boundary.ts";

/** The folders that a node's owner lends, and where a path from the gateway may lead. All are real paths. */
export class LentFolders {
  /** The writable ones too. */
  readonly readable: string[];
  readonly writable: string[];
  readonly #services: Services;

  constructor(services: Services, readable: string[], writable: string[]) {
    this.writable = realFolders(writable);
    this.readable = realFolders([...readable, ...writable]);
    this.#services = services;
  }

  toRead(typed: string): string {
    return this.#locate(typed, this.readable, "read").path;
  }

  toWrite(typed: string): string {
    const { root, path } = this.#locate(typed, this.writable, "write");
    // A git hook would turn the right to write into the right to run.
    assertChangeable(boundaryOf({ root, services: this.#services }), path, path);
    return path;
  }

  #locate(typed: string, roots: string[], deed: string): { root: string; path: string } {
    // From one folder for every capability, so that a relative path always names the same file.
    const written = resolvePath(this.readable[0] ?? "", typed);
    const path = realLocation(written);
    const root = roots.find((folder) => isInside(folder, path));
    const denied = (why: string): PalyraError => new PalyraError("denied", `${written} ${why}.`);
    if (root === undefined) throw denied(`leads outside the folders that this node may ${deed}: ${roots.join(", ")}`);
    const { stateRoot, configFile } = this.#services.paths;
    if ([stateRoot, configFile].some((own) => isInside(realLocation(own), path))) {
      throw denied("is Palyra's own state or settings, which a node never lends");
    }
    if (isLikelySecret(written) || isLikelySecret(path)) throw denied("is likely a secret, which a node never lends");
    return { root, path };
  }
}

function realFolders(typed: string[]): string[] {
  const folders = typed.map((folder) => resolve(folder));
  const missing = folders.find((folder) => !isFolder(folder));
  if (missing) throw new PalyraError("invalid", `${missing} is not a folder, so it cannot be lent.`);
  return [...new Set(folders.map(realLocation))];
}
