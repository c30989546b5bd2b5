/** Reading and printing RFC 3339 remember the last day, so each test goes to and fro among a few. */
import { expect, test } from "vitest";
import { formatInstant, MAX_INSTANT_MS, parseInstant } from "../../operator/runtime/time.ts";
import { windowsOf } from "../../operator/stream/time/windows.ts";
import { pick, seededRandom } from "../support/random.ts";

const DAYS = ["0001-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "2024-03-01", "9999-12-31"];
/** As typed, and as `Date` is sure to read it. */
const CLOCKS = [
  ["T07:08", "T07:08:00"],
  ["t23:59:59", "T23:59:59"],
  [" 00:00:01.5", "T00:00:01.500"],
  ["T12:30:45.06", "T12:30:45.060"],
  ["T12:30:45.0079999", "T12:30:45.007"],
];
const ZONES = [
  ["", "Z"],
  ["z", "Z"],
  [" Z", "Z"],
  ["+02", "+02:00"],
  ["-0330", "-03:30"],
  [" +23:59", "+23:59"],
];

test("every spelling gives the instant that Date does", () => {
  const random = seededRandom(1);
  for (let turn = 0; turn < 3000; turn++) {
    const [day, clock, zone] = [pick(random, DAYS), pick(random, CLOCKS), pick(random, ZONES)];
    const text = day + clock[0] + zone[0];
    expect(parseInstant(text), text).toBe(Date.parse(day + clock[1] + zone[1]));
    expect(parseInstant(day)).toBe(Date.parse(day));
  }
});

test("a leap second is the start of the next minute", () => {
  expect(parseInstant("2016-12-31T23:59:60Z")).toBe(Date.UTC(2017, 0, 1));
});

test.each([
  "2023-02-29",
  "2024-04-31T00:00Z",
  "2024-13-01",
  "2024-00-01",
  "2024-01-00",
  "2024-01-01T24:00",
  "2024-01-01T00:60",
  "2024-01-01T00:00:61",
  "2024-01-01T00:00+24",
  "2024-01-01T00:00-00:60",
  "2024-01-01T00:00:00.",
  "2024-01-01Z",
])("%s is no instant, also when it comes again", (text) => {
  expect([parseInstant(text), parseInstant(text)]).toEqual([undefined, undefined]);
});

test("an instant is printed as Date prints it", () => {
  const random = seededRandom(2);
  const midnights = [...DAYS.map((day) => Date.parse(day)), MAX_INSTANT_MS + 1];
  for (let turn = 0; turn < 3000; turn++) {
    const midnight = pick(random, midnights);
    for (const clock of [0, 1000 * random(86_400) + random(1000), 86_399_999, 86_400_000, -1])
      expect(formatInstant(midnight + clock)).toBe(new Date(midnight + clock).toISOString());
  }
});

test("a row's day does not depend on the row before it, even where midnight comes twice", () => {
  const days = () => windowsOf({ calendar: "Day", timeZone: "America/Havana", emit: "Updates" });
  const used = days();
  for (let time = Date.UTC(2024, 10, 3, 2); time < Date.UTC(2024, 10, 3, 8); time += 600_000) {
    expect(used.around(time)).toEqual(days().around(time));
    expect(used.firstStart(time)).toBe(days().firstStart(time));
  }
});
