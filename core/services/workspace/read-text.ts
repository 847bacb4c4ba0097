import { PalyraError } from "../../base/errors.ts";
import { displayPath, realLocation } from "../../base/paths.ts";
import { isText } from "../../base/text.ts";
import { MIB } from "../../schema/settings/workspace.ts";
import { viewFile } from "./buffers/view.ts";
import { Disk } from "./disk.ts";
import { lookalikeHint } from "./plan/lookalikes.ts";
import type { Workspace } from "./workspace.ts";

const MAX_FILE_MIB = 16;

/** A file's text as the user has it: with the editor's unsaved changes, but never older than the disk. */
export async function readText(workspace: Workspace, path: string): Promise<string> {
  const name = displayPath(workspace.root, path);
  const disk = new Disk(realLocation(workspace.root));
  const location = realLocation(path);
  const stats = disk.stats(location);
  if (stats?.isDirectory()) throw new PalyraError("invalid", `${name} is a folder. Use list_files.`);
  if (stats?.isSymbolicLink()) throw new PalyraError("not_found", `${name} is a symlink that leads nowhere.`);
  if (stats && !stats.isFile()) throw new PalyraError("invalid", `${name} is not a regular file.`);
  if (stats && stats.size > MAX_FILE_MIB * MIB) {
    throw new PalyraError("invalid", `${name} is over ${MAX_FILE_MIB} MiB. Use search, or head and tail in the shell.`);
  }
  const { version } = await viewFile(workspace, disk, location);
  if (!version) {
    const hint = lookalikeHint(disk, location);
    throw new PalyraError("not_found", `${name} does not exist.${hint ? ` ${hint}` : ""}`);
  }
  if (!isText(version.content)) throw new PalyraError("invalid", `${name} is binary or UTF-16, not UTF-8 text.`);
  return new TextDecoder().decode(version.content);
}
