import { type Diagnostic, DiagnosticSeverity, languages, type TextDocument, Uri, workspace } from "vscode";
import type { Problem } from "../../core/schema/workspace/editor.ts";
import { openDocument } from "./buffers.ts";

/** A language server that finds nothing says nothing, so silence has to count as an answer. */
const LONGEST_WAIT_MS = 1500;
const QUIET_MS = 300;
const MOST_FILES_OPENED = 20;
const MOST_LISTED = 200;

/** The errors and warnings of these files. Language servers look only at open ones, so the others are opened first. */
export async function problemsIn(paths: string[], settle: boolean): Promise<Problem[]> {
  const opened = await Promise.allSettled(
    paths
      .filter((path) => !openDocument(path))
      .slice(0, MOST_FILES_OPENED)
      .map((path) => workspace.openTextDocument(Uri.file(path))),
  );
  const fresh = opened.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const awaited = settle ? paths.flatMap((path) => openDocument(path) ?? []) : fresh;
  await diagnosticsSettled(awaited.filter((document) => document.languageId !== "plaintext"));
  return paths.flatMap((path) => toProblems(path, languages.getDiagnostics(Uri.file(path))));
}

/** The Problems list, errors first. */
export function allProblems(): Problem[] {
  return languages
    .getDiagnostics()
    .flatMap(([uri, diagnostics]) => (uri.scheme === "file" ? toProblems(uri.fsPath, diagnostics) : []))
    .sort((a, b) => a.severity.localeCompare(b.severity));
}

export function describeProblems(problems: Problem[]): string {
  const lines = problems
    .slice(0, MOST_LISTED)
    .map(({ path, line, severity, message }) => `${path}:${line}: ${severity}: ${message}`);
  if (problems.length > lines.length) lines.push(`And ${problems.length - lines.length} more.`);
  return lines.join("\n") || "The editor reports no problems.";
}

function toProblems(path: string, diagnostics: Diagnostic[]): Problem[] {
  return diagnostics
    .filter(({ severity }) => severity <= DiagnosticSeverity.Warning)
    .map(({ range, severity, message }) => ({
      path,
      line: range.start.line + 1,
      severity: severity === DiagnosticSeverity.Error ? "error" : "warning",
      message,
    }));
}

async function diagnosticsSettled(documents: TextDocument[]): Promise<void> {
  if (documents.length === 0) return;
  const watched = new Set(documents.map(({ uri }) => uri.toString()));
  const deadline = Date.now() + LONGEST_WAIT_MS;
  await new Promise<void>((resolve) => {
    const done = (): void => {
      subscription.dispose();
      resolve();
    };
    let timer = setTimeout(done, LONGEST_WAIT_MS);
    const subscription = languages.onDidChangeDiagnostics(({ uris }) => {
      if (!uris.some((uri) => watched.has(uri.toString()))) return;
      clearTimeout(timer);
      timer = setTimeout(done, Math.min(QUIET_MS, deadline - Date.now()));
    });
  });
}
