import { count, excerpt } from "../../../base/text.ts";
import { describeStep } from "../../../schema/records/step-wording.ts";
import { NOT_VERIFIED } from "../../../schema/verification.ts";
import { conclusionOf, describeCheckChanges } from "../../../schema/verification-wording.ts";
import { commandFor, describeWaitTimes } from "../../../schema/wait-wording.ts";
import type { Wait } from "../../../schema/wait.ts";
import type { Message } from "./outbox.ts";

type Queued = Omit<Message, "verification" | "steps"> & Partial<Message>;

export function headlineOf({ routine_name, status, summary, reason }: Message): string {
  const gist = status === "completed" ? (summary?.split("\n", 1)[0] ?? "") : reason;
  return excerpt(`${routine_name}: ${status}. ${gist.replace(/^#+ /, "")}`, 140);
}

/** Plain text, for a person. */
export function bodyOf(message: Message): string {
  const { wait, work_status } = message;
  if (!wait) return describeResult(message);
  // Where only outward steps remain, the result is what the user decides them by.
  const result = work_status && describeResult({ ...message, status: work_status, reason: "" });
  return [describeWait(message, wait), result].filter(Boolean).join("\n\n");
}

function describeResult(message: Message): string {
  // One that an older Palyra has queued has no verification and no steps.
  const {
    id,
    status,
    reason,
    summary,
    notes,
    patch,
    actions,
    steps = [],
    verification = NOT_VERIFIED,
  } = message as Queued;
  const isNews = status === "completed" && verification.runs.length > 0;
  const checks = [...describeCheckChanges(verification), ...(isNews ? [conclusionOf(verification)] : [])];
  const done = actions.map(({ type, status: state, detail, url }) =>
    `${type}: ${state}. ${url ?? excerpt(detail ?? "", 300)}`.trim(),
  );
  const changed = patch ? `Its patch changes ${count(patch.files, "file")}.` : "It changed no file.";
  const review = `${changed} To see more: palyra ${message.trigger === "task" ? "tasks" : "routines"} review ${id.slice(0, 8)}`;
  return [
    checks.join("\n"),
    status !== "completed" && reason,
    summary,
    notes.join("\n"),
    [...steps.map(describeStep), ...done].join("\n"),
    review,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeWait({ id, trigger }: Message, wait: Wait): string {
  const command = commandFor(wait);
  const cancel = `palyra ${trigger === "task" ? "tasks" : "routines"} cancel ${id.slice(0, 8)}`;
  const inUtc = (time: string): string => `at ${time.slice(0, 16).replace("T", " ")} UTC`;
  const steps = [command ? `To let it go on: ${command}` : "It goes on by itself.", `To stop it: ${cancel}`];
  return [excerpt(wait.reason, 1000), describeWaitTimes(wait, inUtc), steps.join("\n")].join("\n\n");
}
