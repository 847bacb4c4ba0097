import { count, excerpt } from "../../../base/text.ts";
import type { Message } from "./outbox.ts";

export function headlineOf({ routine_name, status, summary, reason }: Message): string {
  const gist = status === "completed" ? (summary?.split("\n", 1)[0] ?? "") : reason;
  return excerpt(`${routine_name}: ${status}. ${gist.replace(/^#+ /, "")}`, 140);
}

/** Plain text, for a person. */
export function bodyOf({ id, status, reason, summary, notes, patch, actions }: Message): string {
  const done = actions.map(({ type, status: state, detail, url }) =>
    `${type}: ${state}. ${url ?? excerpt(detail ?? "", 300)}`.trim(),
  );
  const changed = patch ? `Its patch changes ${count(patch.files, "file")}.` : "It changed no file.";
  const review = `${changed} To see more: palyra routines review ${id.slice(0, 8)}`;
  return [status !== "completed" && reason, summary, notes.join("\n"), done.join("\n"), review]
    .filter(Boolean)
    .join("\n\n");
}
