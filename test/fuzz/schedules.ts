import assert from "node:assert/strict";
import fc from "fast-check";
import { readSchedule } from "../../core/features/routines/schedule/read.ts";
import { describeSchedule, expressionOf, lastRun, nextRuns } from "../../core/features/routines/schedule/schedule.ts";
import { recurring, refusals } from "../features/routines/phrases.ts";
import { mutated, stretched, stretches } from "./mutate.ts";
import { unlessRefused } from "./refusal.ts";

/** Longer phrases are refused before they are read. */
const MAX_LENGTH = 200;
const DAY = 86_400_000;
const ZONES = [
  "UTC",
  "Europe/Prague",
  "America/Santiago",
  "Australia/Lord_Howe",
  "Pacific/Kiritimati",
  "Asia/Kathmandu",
];
const WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const MONTHS = "january february march april may june july august september october november december".split(" ");

const setting = {
  zone: fc.constantFrom(...ZONES),
  now: fc.noBias(fc.integer({ min: Date.UTC(2026, 0), max: Date.UTC(2033, 0) })),
};
const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const oneOf = (...forms) => fc.constantFrom(...forms);
const two = (number) => String(number).padStart(2, "0");
const nth = (day) => day + ({ 1: "st", 2: "nd", 3: "rd" }[day > 20 ? day % 10 : day] ?? "th");

const timesOfDay = fc.tuple(between(0, 23), between(0, 59)).chain(([hour, minute]) => {
  const dial = `${hour % 12 || 12}:${two(minute)}`;
  const half = hour < 12 ? "a" : "p";
  const forms = [
    `at ${hour}:${two(minute)}`,
    `${two(hour)}.${two(minute)}`,
    `at ${dial}${half}m`,
    `@ ${dial} ${half}.m.`,
  ];
  return oneOf(...forms).map((words) => ({ words, hour, minute }));
});

const isLastDay = (date) => new Date(date.getTime() + DAY).getUTCDate() === 1;

/** Words for some days, the same in cron, and a test of a date that is given as its midnight in UTC. */
const days = fc.oneof(
  oneOf("every day", "daily").map((words) => ({ words, cron: "* * *", has: () => true })),
  fc
    .tuple(fc.uniqueArray(between(0, 6), { minLength: 1, maxLength: 4 }), oneOf(", ", " and ", "/"), oneOf(3, 9))
    .map(([all, joint, letters]) => ({
      words: `every ${all.map((day) => WEEKDAYS[day].slice(0, letters)).join(joint)}`,
      cron: `* * ${all.join(",")}`,
      has: (date) => all.includes(date.getUTCDay()),
    })),
  fc.tuple(between(0, 6), between(1, 6), oneOf("-", " to ", " through ")).map(([first, more, joint]) => ({
    words: WEEKDAYS[first] + joint + WEEKDAYS[(first + more) % 7],
    has: (date) => (date.getUTCDay() - first + 7) % 7 <= more,
  })),
  fc.tuple(between(1, 31), fc.boolean()).map(([day, andLast]) => ({
    words: `on the ${nth(day)}${andLast ? " and last" : ""} of each month`,
    cron: `${day}${andLast ? ",L" : ""} * *`,
    has: (date) => date.getUTCDate() === day || (andLast && isLastDay(date)),
  })),
  fc.tuple(between(1, 5), between(0, 6)).map(([week, day]) => ({
    words: `the ${nth(week)} ${WEEKDAYS[day]} of the month`,
    cron: `* * ${day}#${week}`,
    has: (date) => date.getUTCDay() === day && Math.ceil(date.getUTCDate() / 7) === week,
  })),
  between(0, 6).map((day) => ({
    words: `last ${WEEKDAYS[day]} of every month`,
    has: (date) => date.getUTCDay() === day && new Date(date.getTime() + 7 * DAY).getUTCDate() <= 7,
  })),
  fc.tuple(between(0, 11), between(1, 28), between(2034, 2040)).map(([month, day, year]) => ({
    words: `on ${MONTHS[month]} ${nth(day)}, ${year}`,
    from: Date.UTC(year, month, day),
    has: (date) => date.getTime() === Date.UTC(year, month, day),
  })),
);

const meant = fc.record({
  ...setting,
  days,
  time: timesOfDay,
  form: oneOf("days first", "time first", "capitals", "cron"),
});

function phraseOf({ days: { words, cron }, time, form }) {
  if (form === "cron" && cron) return `${time.minute} ${time.hour} ${cron}`;
  if (form === "time first") return `${time.words} ${words}`;
  return form === "capitals" ? `${words}, ${time.words}`.toUpperCase() : `${words} ${time.words}`;
}

const CLOCKS = new Map(
  ZONES.map((timeZone) => [
    timeZone,
    new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" }),
  ]),
);
/** What the zone's clocks show, as if that were UTC. */
const shownAt = (zone, time) => Date.parse(`${CLOCKS.get(zone).format(time).replace(" ", "T")}Z`);

/** The first moment at which the clocks show that time or a later one. It asks only `Intl`. */
function momentOf(zone, shown) {
  const [early, late] = [-DAY, DAY]
    .map((away) => shown - (shownAt(zone, shown + away) - shown - away))
    .sort((a, b) => a - b);
  let moment = early;
  while (moment < late && shownAt(zone, moment) < shown) moment += 60_000;
  return moment;
}

function checkMeant(one) {
  const { zone, now, days: dates, time } = one;
  const first = dates.from ?? (Math.floor(now / DAY) - 2) * DAY;
  const expected = [];
  for (let date = first; expected.length < 3 && date < first + 500 * DAY; date += DAY) {
    if (!dates.has(new Date(date))) continue;
    const moment = momentOf(zone, date + (time.hour * 60 + time.minute) * 60_000);
    if (moment > now) expected.push(moment);
  }
  const iso = (moments) => moments.map((moment) => new Date(moment).toISOString());
  assert.deepEqual(iso(nextRuns(readSchedule(phraseOf(one), zone, now), now, 3)), iso(expected), phraseOf(one));
}

const cronField = (min, max, ...own) => {
  const number = between(min, max).map(String);
  const item = fc.oneof(
    number,
    fc.tuple(number, oneOf("-", "/"), number).map((parts) => parts.join("")),
    fc.tuple(oneOf("*", `${min}-${max}`), between(0, max + 1)).map((parts) => parts.join("/")),
    oneOf("*", ...own),
  );
  return fc.oneof(
    oneOf("*"),
    item,
    fc.array(item, { minLength: 2, maxLength: 3 }).map((items) => items.join(",")),
  );
};
const crons = fc
  .tuple(
    fc.oneof(oneOf(""), oneOf(""), cronField(0, 59)),
    cronField(0, 59),
    cronField(0, 23),
    cronField(1, 31, "?", "L", "LW", "15W", "31W", "L-2"),
    cronField(1, 12, "FEB", "nov-feb"),
    cronField(0, 7, "?", "5L", "1#5", "MON-FRI", "sat-sun", "+MON"),
  )
  .map((fields) => fields.join(" "));

const SAMPLES = [
  ...Object.values(recurring).flat(),
  ...Object.keys(refusals),
  "every 1h30m",
  "in half an hour",
  "2.5 days from now",
  "tonight at midnight",
  "next monday at 9",
  "feb 29 at 9",
  "2035-07-01T09:00:00.5Z",
  "2035-07-01 09:00:00 +0200",
  "9999-12-31T23:59:59-23:59",
  "dec 31, 9999 at 23:59",
];
const TOKENS = [...new Set(SAMPLES.flatMap((sample) => sample.split(/(?<= )/))), ..."0123456789 ,-/*:.#?LW".split("")];
const phrases = fc.oneof(oneOf(...SAMPLES), meant.map(phraseOf), crons);
const damaged = fc.record({
  ...setting,
  text: fc.oneof(mutated(phrases, TOKENS), phrases),
  stretch: stretches(MAX_LENGTH - 40),
});

function checkDamaged({ zone, now, text, stretch }) {
  const schedule = unlessRefused(() => readSchedule(stretched(text, stretch).slice(0, MAX_LENGTH), zone, now));
  if (!schedule) return;
  assert.doesNotMatch(describeSchedule(schedule), /undefined|NaN|Invalid|null|%s/);
  assert.deepEqual(readSchedule(expressionOf(schedule), zone, now), schedule, "it is stored as another schedule");
  const runs = nextRuns(schedule, now, 3);
  assert.ok(runs.length > 0 && runs.every((run, at) => run > (runs[at - 1] ?? now)), "its runs do not go forward");
  assert.equal(lastRun(schedule, runs[0], runs.at(-1)), runs.at(-1));
}

export const schedules = () => [
  { name: "a phrase runs at the times that it was made from", cases: meant, check: checkMeant, share: 1 },
  { name: "a damaged phrase is refused, or is shown, stored and run", cases: damaged, check: checkDamaged, share: 3 },
];
