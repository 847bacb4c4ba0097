import { startOf } from "../../../base/text.ts";

/** What Palyra puts on GitHub names its execution, so that the event which comes back is known for its own. */
const MARKS = /palyra[:/]([0-9a-f-]{36})/g;
/** Where a mention or an image begins. */
const LIVE = /(?<![a-z\d])@(?=\w)|&(?=#0*64;|#x0*40;|commat;)|!(?=\[)|<(?=img|image|picture|video)/gi;

export function branchOf(executionId: string): string {
  return `palyra/${executionId}`;
}

/** The last line of a commit's message. */
export function trailerOf(executionId: string): string {
  return `Routine: palyra:${executionId}`;
}

export function bodyFor(executionId: string, text: string): string {
  return `${startOf(inert(text), 60_000)}\n\n<!-- palyra:${executionId} -->`;
}

/** A model's words, so that they notify nobody and load no image. Unlike a backslash, a word joiner cannot be escaped. */
export function inert(text: string): string {
  return text.replace(LIVE, "$&\u2060");
}

/** The last mark counts, since a model's words before it may quote another. */
export function originIn(...texts: (string | null | undefined)[]): string | undefined {
  return [...texts.join("\n").matchAll(MARKS)].at(-1)?.[1];
}
