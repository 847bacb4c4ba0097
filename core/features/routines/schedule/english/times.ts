import { PalyraError } from "../../../../base/errors.ts";
import { itemsOf, listOf, sortedOnce } from "./list.ts";

/** The first and last hour of each. The night's go on past 24. */
const PARTS_OF_DAY = { morning: [1, 11], afternoon: [12, 18], evening: [16, 23], night: [18, 29] } as const;
export type PartOfDay = keyof typeof PARTS_OF_DAY;
export const PART_OF_DAY = Object.keys(PARTS_OF_DAY).join("|");

const NAMED: Record<string, string> = { noon: "12pm", midday: "12pm", midnight: "12am" };
const NAME = Object.keys(NAMED).join("|");
const DIGITS = "(\\d{1,2})(?:[:.](\\d\\d)(?::00)?)?(?: o['’]?clock)?(?: ?([ap])m)?";

/** Times of day, as in "at 9 and 17". Without "at", a bare number could be a day or a count. */
export const TIMES = `at ${listOf(`(?:at )?(?:${NAME}|${DIGITS})`)}|(?!\\d+(?: |,|$)(?![ap]m))${listOf(`${NAME}|${DIGITS}`)}`;

interface Time {
  text: string;
  hour: number;
  minute: number;
  /** It could be am or pm. */
  isOpen: boolean;
  hasAmOrPm: boolean;
}

/** Cron's minute and hour fields, which hold every pairing of their values. */
export interface TimeFields {
  minutes: number[];
  hours: number[];
  /** A time in the night that belongs to the next date. */
  isPastMidnight: boolean;
}

export function readTimes(list: string, part: PartOfDay | undefined): TimeFields {
  const typed = itemsOf(list.replaceAll("at ", "")).map(readTime);
  if (!part) assertNoneOpen(typed);
  const times = typed.map((time) => (part ? within(part, time) : time));
  const minutes = sortedOnce(times.map(({ minute }) => minute));
  const hours = sortedOnce(times.map(({ hour }) => hour % 24));
  if (new Set(times.map(({ hour, minute }) => hour * 60 + minute)).size < minutes.length * hours.length) {
    throw new PalyraError("invalid", `The times in "${list}" differ in their minutes. Give each its own schedule.`);
  }
  return { minutes, hours, isPastMidnight: times.some(({ hour }) => hour >= 24) };
}

/** In "1 and 3 pm" and in "9 and 5", the bare hour is hardly meant on the 24-hour clock. */
function assertNoneOpen(times: Time[]): void {
  const isMixed = times.some((time) => time.hasAmOrPm);
  const open = times.find((time, index) => time.isOpen && (isMixed || time.hour < (times[index - 1]?.hour ?? 0)));
  if (open) throw new PalyraError("invalid", `Say am or pm for "${open.text}".`);
}

function readTime(text: string): Time {
  const [, digits = "", minutes = "0", half] = new RegExp(DIGITS).exec(NAMED[text] ?? text) ?? [];
  const [hour, minute] = [Number(digits), Number(minutes)];
  const isOnDial = hour >= 1 && hour <= 12;
  if (minute > 59 || (half ? !isOnDial : hour > 23)) throw new PalyraError("invalid", `"${text}" is no time of day.`);
  if (!half) return { text, hour, minute, isOpen: isOnDial && !digits.startsWith("0"), hasAmOrPm: false };
  return { text, hour: (hour % 12) + (half === "p" ? 12 : 0), minute, isOpen: false, hasAmOrPm: !NAMED[text] };
}

function within(part: PartOfDay, time: Time): Time {
  const [first, last] = PARTS_OF_DAY[part];
  const shifts = time.isOpen ? [0, 12, 24] : [0, 24];
  const hour = shifts.map((shift) => time.hour + shift).find((shifted) => shifted >= first && shifted <= last);
  if (hour === undefined) throw new PalyraError("invalid", `"${time.text}" is not in the ${part}.`);
  return { ...time, hour };
}
