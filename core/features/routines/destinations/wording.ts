import { count, excerpt } from "../../../base/text.ts";
import { NOT_VERIFIED } from "../../../schema/verification.ts";
import { conclusionOf, describeCheckChanges } from "../../../schema/verification-wording.ts";
import type { Message } from "./outbox.ts";

type Queued = Omit<Message, "verification"> & Partial<Message>;

export function headlineOf({ routine_name, status, summary, reason }: Message): string {
  const gist = status === "completed" ? (summary?.split("\n", 1)[0] ?? "") : reason;
  return excerpt(`${routine_name}: ${status}. ${gist.replace(/^#+ /, "")}`, 140);
}

/** Plain text, for a person. */
export function bodyOf(message: Message): string {
  // One that an older Palyra has queued has no verification.
  const { id, status, reason, summary, notes, patch, actions, verification = NOT_VERIFIED } = message as Queued;
  const isNews = status === "completed" && verification.runs.length > 0;
  const checks = [...describeCheckChanges(verification), ...(isNews ? [conclusionOf(verification)] : [])];
  const done = actions.map(({ type, status: state, detail, url }) =>
    `${type}: ${state}. ${url ?? excerpt(detail ?? "", 300)}`.trim(),
  );
  const changed = patch ? `Its patch changes ${count(patch.files, "file")}.` : "It changed no file.";
  const review = `${changed} To see more: palyra ${message.trigger === "task" ? "tasks" : "routines"} review ${id.slice(0, 8)}`;
  return [checks.join("\n"), status !== "completed" && reason, summary, notes.join("\n"), done.join("\n"), review]
    .filter(Boolean)
    .join("\n\n");
}
