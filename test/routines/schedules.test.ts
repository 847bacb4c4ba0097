import assert from "node:assert/strict";
import fc from "fast-check";
import { readSchedule } from "../../core/routines/schedule/read.ts";
import { describeSchedule, expressionOf, nextRun, nextRuns } from "../../core/routines/schedule/schedule.ts";

/** A Wednesday, at 11:00 in Prague. */
const NOW = Date.parse("2027-01-06T10:00Z");
const HOUR = 3_600_000;
const read = (phrase) => readSchedule(phrase, "Europe/Prague", NOW);
const minuteOf = (time) => new Date(time).toISOString().slice(0, 16);
const runs = (phrase, zone, from, count) =>
  nextRuns(readSchedule(phrase, zone, Date.parse(from)), Date.parse(from), count).map(minuteOf);

describe("a schedule", () => {
  const recurring = {
    "0 9 * * 1-5": [
      "every weekday at 9",
      "\uFEFF  Every\u00A0Weekday  at 9 A.M.\r\n",
      "weekdays 09:00",
      "weekdays at nine",
      "weekdays @ 9",
      "at 9 o’clock on business days",
      "9am Mon–Fri",
      "9 am from monday to friday",
      "every weekday morning at 9",
      "daily at 9, on weekdays",
      "0  9 * * 1-5",
    ],
    "30 18 * * 1,4": ["mon and thu at 6:30 pm", "Thurs. & Mon. at 18.30", "mondays,thursdays at 6:30 in the evening"],
    "0 7 * * 1,3,5": [
      "mon, wed, and fri at 7",
      "mon/wed/fri at 7",
      "every mon wed fri at 7",
      "every mon and every wed and on fri at 7",
    ],
    "0 10 * * 0,6": ["weekends at 10", "every weekend at 10am", "sat-sun at 10"],
    "0 17 * * 0,1,5,6": ["friday through monday at 5pm"],
    "0 17 * * 5": ["weekly on friday at 5pm", "every friday afternoon at 5", "friday at 17"],
    "0 12 1 * *": [
      "first of the month at noon",
      "1st of every month at 12 noon",
      "monthly on the 1st at 12",
      "on the first day of every month at 12 pm",
    ],
    "0 9 1,15 * *": ["the 1st and 15th of each month at 9", "every month on the 1st and the 15th at 9"],
    "0 18 L * *": ["last day of the month at 6pm", "at the end of each month at 6pm", "last of month at 18"],
    "0 9 1W * *": ["first weekday of the month at 9"],
    "0 17 LW * *": ["on the last business day of every month at 5pm"],
    "0 23 * * 1-5": ["every weeknight at 11", "weeknights at 11pm"],
    "0 */1 * * *": ["every hour on the hour"],
    "15 */1 * * *": ["every hour at :15", "hourly at 15 past", "every hour at 15 minutes past the hour"],
    "30 */2 * * 1-5": ["every 2 hours at :30 on weekdays"],
    "0 0 9 ? * MON": ["0 0 9 ? * mon"],
    "0 9 * * 2#2": ["every second tuesday of the month at 9"],
    "0 16 * * 5L": ["on the last friday of each month at 4pm"],
    "0 0 * * *": ["daily at midnight", "every day at 12am", "every night at 12", "everyday at 0:00"],
    "0 2 * * *": ["nightly at 2", "every day at 2 at night"],
    "0 23 * * *": ["every night at 11"],
    "0 9,17 * * *": ["every day at 9am and 5pm", "daily at 9 and at 17"],
    "*/15 * * * 1-5": ["every 15 minutes on weekdays"],
    "0 */2 * * 0,6": ["on weekends every two hours"],
    "@daily": ["@DAILY"],
  };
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

  const refusals = {
    "every weekdya at 9": /Cannot read "weekdya"/,
    "every weekday except friday at 9": /Cannot read "except"/,
    "every other monday at 9": /Cannot read "other"/,
    "every second monday at 9": /Cannot read "second"/,
    "every 2 months": /Cannot read "months"/,
    "every day at 9 pst": /Cannot read "pst"/,
    "every day at 9ish": /Cannot read "9ish"/,
    "every 500ms": /Cannot read "500ms"/,
    "3/4 at 9": /Cannot read "3\/4"/,
    "every day at 25": /"25" is no time of day/,
    "every day at 13 pm": /"13 pm" is no time of day/,
    "every day at 9:60": /"9:60" is no time of day/,
    "every day at 1 and 3 pm": /Say am or pm for "1"/,
    "every weekday at 9 and 5": /Say am or pm for "5"/,
    "daily at noon and 1": /Say am or pm for "1"/,
    "every 2 hours from monday": /Cannot read "from"/,
    "every morning at 5pm": /"5pm" is not in the morning/,
    "monday night at 2": /either date/,
    "every day at 9 and 17:30": /differ in their minutes/,
    "every monday": /needs a time of day/,
    "at 9": /needs a day/,
    "weekly at 9": /needs a day, such as "on monday"/,
    "every 2 days at 9": /"every 2 days" does not go with "at 9"/,
    "every 2 weeks on monday": /must divide an hour or a day/,
    "monthly on monday at 9": /"monthly" does not go with "on monday"/,
    "every day tomorrow at 9": /does not go with/,
    "tomorrow at 9 and 17": /does not go with/,
    "the first monday at 9": /does not go with/,
    "in 2 days at 9": /does not go with/,
    "every 0 minutes": /from 1 second to 366 days/,
    "the 32nd of the month at 9": /No month has a "32nd"/,
    "feb 30 at 9": /no such date as "feb 30"/,
    "2027-13-01 at 9": /no such date/,
    "today at 9": /would never run: that time has passed/,
    "2020-01-01T00:00:00Z": /would never run: that time has passed/,
    "0 0 30 2 *": /would never run: there is no such day/,
    "61 * * * *": /Invalid value for minute: 61/,
    "0 9 * *": /is not a cron expression/,
    "0 9 * * ? *": /with six fields the first is seconds/,
    "0 9 ? * * *": /with six fields the first is seconds/,
    "every second day of the month at 9": /Cannot read "second"/,
    "daily at nine thirty": /Cannot read "thirty"/,
    "daily at 10 past 9": /Cannot read "9"/,
    "daily at :15": /"at :15" needs an interval/,
    "every 20 minutes at :15": /does not go with/,
    "every 5 hours on the hour": /must divide an hour or a day/,
    "@reboot": /is not a cron expression/,
  };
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
