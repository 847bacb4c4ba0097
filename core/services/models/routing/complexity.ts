import type { Prompt } from "../../../schema/events.ts";
import type { Mode } from "../../../schema/modes.ts";
import type { CostTier } from "../../../schema/settings/providers.ts";

/** An ordinary coding task. A prompt that shows no signs, as in a language that these words are not from, stays here. */
const BASE = 40;
const STANDARD_FROM = 30;
const PREMIUM_FROM = 70;

const HARD =
  /\b(architect\w*|(re)?design\w*|refactor\w*|rewrit\w+|migrat\w+|concurren\w+|race conditions?|deadlocks?|memory leaks?|security|vulnerab\w+|optimi[sz]\w+|root cause|debug\w*|investigat\w+|flaky|algorithms?)\b/g;
const EASY =
  /\b(typos?|spelling|rename|reformat|bump|summari[sz]e)\b|^(hi|hello|hey|thanks|thank you)\W*$|^(list|show)\b/;
const QUESTION = /^(what|where|which|who|when|is|are|does|how many)\b/;
const LIST_ITEM = /^[ \t]*(\d+[.)]|[-*])[ \t]/gm;
const STACK_TRACE = /^[ \t]+at .+:\d+|traceback \(most recent|panicked at/m;
const SHORT_LENGTH = 200;
const FOLLOW_UP_LENGTH = 60;
/** Enough to know a task by. A pasted log may run to megabytes. */
const READ_LENGTH = 20_000;

export interface Task {
  prompt: Prompt;
  mode?: Mode;
  /** The score of the session's last run. */
  previous?: number;
}

export interface Complexity {
  /** From 0 to 100. */
  score: number;
  /** What moved it, as in "a stack trace (+10)". */
  signs: string[];
}

/** A rule of thumb, which asks no model and so costs nothing. */
export function complexityOf(task: Task): Complexity {
  const said = task.prompt.flatMap((part) => (part.type === "text" ? part.text : []));
  const text = said.join("\n").trim().slice(0, READ_LENGTH).toLowerCase();
  const signs = signsIn(text, task).filter(([, points]) => points !== 0);
  const score = Math.min(
    100,
    signs.reduce((sum, [, points]) => sum + points, BASE),
  );
  // "Yes, do that" is as hard as what it refers to.
  if (text.length <= FOLLOW_UP_LENGTH && task.previous !== undefined && task.previous > score) {
    return { score: task.previous, signs: ["a short follow-up, which keeps the last run's score"] };
  }
  return { score, signs: signs.map(([sign, points]) => `${sign} (${points > 0 ? "+" : ""}${points})`) };
}

function signsIn(text: string, { prompt, mode }: Task): [sign: string, points: number][] {
  const hardWords = [...new Set(text.match(HARD))].slice(0, 2);
  const steps = text.match(LIST_ITEM)?.length ?? 0;
  const attachments = prompt.filter((part) => part.type !== "text").length;
  const isSmall = hardWords.length === 0 && text.length <= SHORT_LENGTH && (EASY.test(text) || QUESTION.test(text));
  return [
    ["a short question or chore", isSmall ? -25 : 0],
    ...hardWords.map((word): [string, number] => [`"${word}"`, 15]),
    ["a long prompt", text.length > 1000 ? 15 : 0],
    [`a list of ${steps} items`, steps >= 3 ? 15 : 0],
    [`${attachments} attachments`, attachments >= 3 ? 10 : 0],
    ["a stack trace", STACK_TRACE.test(text) ? 10 : 0],
    ["plan mode", mode === "plan" ? 15 : 0],
  ];
}

export function tierFor(score: number): CostTier {
  if (score < STANDARD_FROM) return "low";
  return score < PREMIUM_FROM ? "standard" : "premium";
}
