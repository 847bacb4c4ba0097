/** An entry of the editor's Problems list. */
export interface Problem {
  path: string;
  line: number;
  severity: "error" | "warning";
  message: string;
}

/** The editor's view of files, with unsaved changes. Paths are absolute. */
export interface EditorBuffers {
  read(path: string): Promise<string>;
  write?(path: string, text: string): Promise<void>;
  /** With `settle`, waits briefly for the language servers to catch up. */
  problems?(paths: string[], settle: boolean): Promise<Problem[]>;
}
