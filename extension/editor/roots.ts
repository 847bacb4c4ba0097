import { Uri, window, workspace } from "vscode";
import { realLocation } from "../../core/base/paths.ts";

/** The window's folders on this machine, with that of the active file first. */
export function roots(): string[] {
  const folders = (workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === "file");
  const file = window.activeTextEditor?.document.uri;
  const active = file && workspace.getWorkspaceFolder(file);
  return folders.toSorted((a, b) => Number(b === active) - Number(a === active)).map(({ uri }) => uri.fsPath);
}

/** A folder as this window spells it, which may be through a link. The editor knows its buffers by no other name. */
export function asOpened(folder: string): string {
  const all = roots();
  if (all.includes(folder)) return folder;
  const real = realLocation(folder);
  return all.find((root) => realLocation(root) === real) ?? folder;
}

/** Undefined where the window has one root, and so no need to name it. */
export function rootName(root: string): string | undefined {
  return roots().length > 1 ? workspace.getWorkspaceFolder(Uri.file(asOpened(root)))?.name : undefined;
}
