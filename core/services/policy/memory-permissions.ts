import { PalyraError } from "../../base/errors.ts";
import type { Action } from "../../schema/action.ts";
import { NOTE_SCOPES } from "../../schema/note.ts";
import type { RequiredPermission } from "./permission.ts";

/** A note of this length fits in a call's title, after the words that say where it goes. */
const SHOWN_IN_TITLE = 160;

const CAUSES = {
  workspace: "It saves a note that later sessions in this workspace can be told.",
  user: "It saves a note that sessions in every workspace can be told.",
};

/** At user scope, text that one repository planted would reach all others, so no mode or rule stands in for a person. */
export function memoryNeeds({ scope, text }: Action & { type: "remember" }): RequiredPermission[] {
  const whole = text.length > SHOWN_IN_TITLE ? ` The note in full: ${JSON.stringify(text)}` : "";
  return [
    {
      kind: "memory",
      subject: scope,
      cause: CAUSES[scope] + whole,
      changes: true,
      guarded: scope === "user",
      matches: (pattern) => [scope, "*"].includes(pattern.toLowerCase()),
      suggest: () => scope,
    },
  ];
}

export function validateMemoryPattern(pattern: string): void {
  if ([...NOTE_SCOPES, "*"].includes(pattern.toLowerCase())) return;
  throw new PalyraError("invalid", `"${pattern}" is no scope of notes. Write workspace, user or *.`);
}
