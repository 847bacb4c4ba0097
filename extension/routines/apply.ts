import { commands, type NotebookDocument, type TextDocument, window, workspace } from "vscode";
import { realLocation } from "../../core/base/paths.ts";
import { count, someOf } from "../../core/base/text.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { Caller } from "../agent/connection.ts";
import { visible } from "../approvals/wording.ts";
import { withoutLinks } from "../editor/messages.ts";
import { obstaclesTo } from "./wording.ts";

type Document = TextDocument | NotebookDocument;

/** The merge reads and writes the disk, so unsaved work is saved first, and is then merged like any other change. */
export async function applyExecution(connection: Caller, id: string): Promise<void> {
  const review = await connection.call("executions.review", { id });
  if (!(await saveWorkIn(review.diff))) return;
  const obstacles = await obstaclesTo(connection, review);
  if (obstacles.length > 0) return offerChat(id, obstacles);
  const { files_touched, notes } = await connection.call("executions.apply", { id });
  const done = `Applied the patch of “${review.routine_name}” to ${count(files_touched.length, "file")}.`;
  void window.showInformationMessage(withoutLinks((files_touched.length > 0 ? [done, ...notes] : notes).join(" ")));
}

/** False if the user would rather not. */
async function saveWorkIn(files: FilePreview[]): Promise<boolean> {
  const unsaved = unsavedAmong(files);
  if (unsaved.length === 0) return true;
  const detail = `The patch changes ${namesOf(unsaved)}, where you have unsaved work. It is merged with what you save.`;
  const question = "Save your changes before the patch is applied?";
  if (!(await window.showWarningMessage(question, { modal: true, detail }, "Save and Apply"))) return false;
  for (const document of unsaved) await document.save();
  const left = unsavedAmong(files);
  if (left.length > 0) throw new Error(`The patch was not applied, since ${namesOf(left)} could not be saved.`);
  return true;
}

/** By real paths: the folder may have been opened through a link. */
function unsavedAmong(files: FilePreview[]): Document[] {
  const touched = new Set(
    files.flatMap(({ path, moved_from }) => (moved_from ? [path, moved_from] : path)).map(realLocation),
  );
  const open = [...workspace.textDocuments, ...workspace.notebookDocuments];
  return open.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file" && touched.has(realLocation(uri.fsPath)));
}

function namesOf(documents: Document[]): string {
  return withoutLinks(visible(someOf(documents.map(({ uri }) => workspace.asRelativePath(uri)))));
}

function offerChat(id: string, obstacles: string[]): void {
  const detail = withoutLinks(obstacles.map(visible).join("\n"));
  const heading = "Nothing was changed, since the patch cannot be applied.";
  void window
    .showWarningMessage(heading, { modal: true, detail }, "Continue in Chat")
    .then((chosen) => chosen && commands.executeCommand("palyra.routines.continue", { subject: id }));
}
