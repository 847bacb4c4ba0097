import assert from "node:assert/strict";
import fc from "fast-check";
import { readSchedule } from "../../../core/features/routines/schedule/read.ts";
import {
  describeSchedule,
  expressionOf,
  nextRun,
  nextRuns,
} from "../../../core/features/routines/schedule/schedule.ts";
import { recurring, refusals } from "./phrases.ts";

/** A Wednesday, at 11:00 in Prague. */
const NOW = Date.parse("2027-01-06T10:00Z");
const HOUR = 3_600_000;
const read = (phrase) => readSchedule(phrase, "Europe/Prague", NOW);
const minuteOf = (time) => new Date(time).toISOString().slice(0, 16);
const runs = (phrase, zone, from, count) =>
  nextRuns(readSchedule(phrase, zone, Date.parse(from)), Date.parse(from), count).map(minuteOf);

describe("a schedule", () => {
  for (const [expression, phrases] of Object.entries(recurring)) {
    it(`is ${expression} for "${phrases[0]}" and its like`, () => {
      for (const phrase of phrases) assert.equal(read(phrase).expression, expression, phrase);
    });
  }

  it("is an interval, counted from its start", () => {
    const hours = { "every 2 hours": 2, hourly: 1, "once an hour": 1, "every half hour": 0.5, "every 1h30m": 1.5 };
    const more = { "every 1 hour and 15 minutes": 1.25, "every 1.5 hrs": 1.5, "every three days": 72 };
    for (const [phrase, amount] of Object.entries({ ...hours, ...more })) {
      assert.equal(nextRun(read(phrase), NOW), NOW + amount * HOUR, phrase);
    }
    assert.equal(nextRun(read("every 2 hours"), NOW + 5 * HOUR), NOW + 6 * HOUR);
  });

  it("is stored in words that are read as the same interval", () => {
    for (const span of ["24 hours", "1d", "7 days", "60 minutes", "quarter hour", "1 second", "3.6 seconds"]) {
      const schedule = read(`every ${span}`);
      assert.deepEqual(read(expressionOf(schedule)), schedule, span);
    }
  });

  it("keeps a month's first and last weekday in that month", () => {
    const from = "2027-04-15T00:00Z";
    assert.deepEqual(runs("first weekday of the month at 9", "UTC", from, 4), [
      "2027-05-03T09:00",
      "2027-06-01T09:00",
      "2027-07-01T09:00",
      "2027-08-02T09:00",
    ]);
    assert.deepEqual(runs("last weekday of the month at 9", "UTC", "2027-01-01T00:00Z", 2), [
      "2027-01-29T09:00",
      "2027-02-26T09:00",
    ]);
  });

  it("is one time", () => {
    const times = {
      "tonight at midnight": "2027-01-06T23:00",
      "the day after tomorrow at eight": "2027-01-08T07:00",
      "2 hours from now": "2027-01-06T12:00",
      "2027-07-01 09:00Z": "2027-07-01T09:00",
      "2027-07-01 09:00:00 +0300": "2027-07-01T06:00",
      "tomorrow at 8": "2027-01-07T07:00",
      "8pm tomorrow": "2027-01-07T19:00",
      "tomorrow evening at 8": "2027-01-07T19:00",
      "tonight at 8": "2027-01-06T19:00",
      "this afternoon at 3": "2027-01-06T14:00",
      "this wednesday at noon": "2027-01-06T11:00",
      "next wednesday at noon": "2027-01-13T11:00",
      "in half an hour": "2027-01-06T10:30",
      "on July 1st at 9": "2027-07-01T07:00",
      "2 jan at 9": "2028-01-02T08:00",
      "feb 29, 2028 at 9": "2028-02-29T08:00",
      "the 3rd of march at 9": "2027-03-03T08:00",
      "2027-07-01 09:00": "2027-07-01T07:00",
      "2027-07-01T09:00:00": "2027-07-01T07:00",
      "2027-07-01t09:00z": "2027-07-01T09:00",
      "2027-07-01T09:00:00-05:00": "2027-07-01T14:00",
    };
    for (const [phrase, time] of Object.entries(times)) {
      assert.deepEqual(nextRuns(read(phrase), NOW, 3).map(minuteOf), [time], phrase);
    }
  });

  it("takes tomorrow from its own zone's calendar", () => {
    assert.deepEqual(runs("tomorrow at 0:30", "Pacific/Kiritimati", "2027-01-06T11:00Z", 1), ["2027-01-07T10:30"]);
    assert.deepEqual(runs("tomorrow at 23:30", "Pacific/Pago_Pago", "2027-01-06T10:00Z", 1), ["2027-01-07T10:30"]);
  });

  for (const [phrase, message] of Object.entries(refusals)) {
    it(`is refused for "${phrase}"`, () => assert.throws(() => read(phrase), { kind: "invalid", message }));
  }

  it("is refused whenever a foreign word stands in a good phrase", () => {
    const holds = fc.property(fc.constantFrom(...Object.values(recurring).flat()), fc.nat(), (phrase, place) => {
      const words = phrase.trim().split(/\s+/);
      words.splice(place % (words.length + 1), 0, "not");
      assert.throws(() => read(words.join(" ")), { kind: "invalid" });
    });
    fc.assert(holds, { seed: 1, numRuns: 500 });
  });

  it("is read and described, or refused as invalid, for any jumble of its words", () => {
    const phrases = [...Object.values(recurring).flat(), ...Object.keys(refusals)];
    const words = fc.constantFrom(...phrases.flatMap((phrase) => phrase.split(" ")));
    const holds = fc.property(fc.array(words, { minLength: 1, maxLength: 6 }), (jumble) => {
      let schedule;
      try {
        schedule = read(jumble.join(" "));
      } catch (error) {
        return assert.equal(error.kind, "invalid");
      }
      assert.doesNotMatch(describeSchedule(schedule), /undefined|NaN|Invalid/);
    });
    fc.assert(holds, { seed: 1, numRuns: 3000 });
  });
});

describe("a clock change", () => {
  const inNewYork = (phrase, from, count) => runs(phrase, "America/New_York", from, count);

  it("runs a skipped time once, as the gap ends", () => {
    assert.deepEqual(inNewYork("daily at 2:30", "2027-03-14T00:00Z", 2), ["2027-03-14T07:00", "2027-03-15T06:30"]);
    assert.deepEqual(inNewYork("30 2,14 * * *", "2027-03-14T00:00Z", 2), ["2027-03-14T07:00", "2027-03-14T18:30"]);
    assert.deepEqual(inNewYork("2027-03-14 at 2:30", "2027-03-01T00:00Z", 2), ["2027-03-14T07:00"]);
  });

  it("runs a repeated time once, also when asked within the repeat", () => {
    assert.deepEqual(inNewYork("daily at 1:30", "2027-11-07T00:00Z", 2), ["2027-11-07T05:30", "2027-11-08T06:30"]);
    assert.deepEqual(inNewYork("30 1,13 * * *", "2027-11-07T06:10Z", 1), ["2027-11-07T18:30"]);
  });

  it("leaves no hole in an hourly schedule", () => {
    assert.deepEqual(inNewYork("30 * * * *", "2027-11-07T05:00Z", 2), ["2027-11-07T05:30", "2027-11-07T06:30"]);
  });

  for (const zone of ["America/New_York", "Europe/Prague", "Australia/Lord_Howe", "America/Santiago"]) {
    it(`leaves one run on each date of a year in ${zone}, from whatever moment it is asked`, () => {
      const dates = new Intl.DateTimeFormat("en-US", { timeZone: zone });
      const start = Date.parse("2027-01-01T00:00Z");
      for (const time of ["0:30", "1:45", "2:15", "23:30"]) {
        const schedule = readSchedule(`daily at ${time}`, zone, start);
        const year = nextRuns(schedule, start, 366);
        const days = year.map((run) => Date.parse(`${dates.format(run)} UTC`) / (24 * HOUR));
        assert.deepEqual([new Set(days).size, days.at(-1) - days[0]], [366, 365], time);
        for (const [index, run] of year.slice(0, -1).entries()) {
          assert.deepEqual([nextRun(schedule, run - 1), nextRun(schedule, run + 0.75 * HOUR)], [run, year[index + 1]]);
        }
      }
    });
  }
});
