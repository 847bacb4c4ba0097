import { PalyraError } from "../../../base/errors.ts";

/** The file already has the change, as when one edit is sent twice. */
export class AlreadyApplied extends PalyraError {
  constructor(message: string) {
    super("precondition", message);
  }
}

/** The text alone cannot tell a repeated edit from a misquoted one whose result stands elsewhere, so this says both. */
export function foundApplied(name: string, line: number): AlreadyApplied {
  const advice = "If you meant another place, read it and quote it exactly.";
  return new AlreadyApplied(
    `${name}: this change is already there, at line ${line}, so the file was not changed. ${advice}`,
  );
}
