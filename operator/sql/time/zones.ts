import { DAY_MS } from "../../runtime/time.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { floorTo, truncate } from "./calendar.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./interval.ts";
import { UNITS, type Unit } from "./units.ts";

const OFFSET = /GMT(?:([+-])(\d+):(\d+)(?::(\d+))?)?$/;
const MAX_REMEMBERED_DAYS = 1024;
/** Units of work. */
const LOOK_UP_COST = 1500;

/** An IANA time zone, by the rules that Node carries. */
export class Zone {
  readonly #format: Intl.DateTimeFormat;
  /** Asking Intl takes microseconds, and records come many to a day. */
  readonly #offsetsAtMidnight = new Map<number, number>();
  readonly #paidDays: number[] = [];
  #payer = -1;

  constructor(name: string) {
    this.#format = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
  }

  toLocal(ms: number): number {
    return ms + this.#offsetAt(ms);
  }

  /** As in PostgreSQL, a skipped hour has the offset from before the change, and a repeated hour the one after. */
  toUtc(local: number): number {
    const after = this.#offsetAt(local + DAY_MS);
    return local - (this.#offsetAt(local - after) === after ? after : this.#offsetAt(local - DAY_MS));
  }

  truncate(ms: number, unit: Unit): number {
    const local = this.toLocal(ms);
    const start = truncate(local, unit);
    const length = UNITS[unit];
    return "ms" in length && length.ms < DAY_MS ? ms - (local - start) : this.toUtc(start);
  }

  #offsetAt(ms: number): number {
    const midnight = floorTo(ms, DAY_MS);
    const offset = this.#offsetAtMidnight(midnight);
    return offset === this.#offsetAtMidnight(midnight + DAY_MS)
      ? offset
      : (budget.spendWork(LOOK_UP_COST), this.#lookUp(ms));
  }

  /** A record pays once for each day, whether an earlier record has asked for it or not. */
  #payFor(midnight: number): void {
    if (this.#payer !== budget.record || this.#paidDays.length >= MAX_REMEMBERED_DAYS)
      this.#paidDays.length = 0;
    this.#payer = budget.record;
    if (this.#paidDays.includes(midnight)) return;
    budget.spendWork(LOOK_UP_COST);
    this.#paidDays.push(midnight);
  }

  #offsetAtMidnight(ms: number): number {
    this.#payFor(ms);
    let offset = this.#offsetsAtMidnight.get(ms);
    if (offset === undefined) {
      if (this.#offsetsAtMidnight.size >= MAX_REMEMBERED_DAYS) this.#offsetsAtMidnight.clear();
      this.#offsetsAtMidnight.set(ms, (offset = this.#lookUp(ms)));
    }
    return offset;
  }

  #lookUp(ms: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(this.#format.format(ms)) ?? [];
    const offset = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS;
    return sign === "-" ? -offset : offset;
  }
}

/** By name in lower case. Only real zones get in, so it stays small. */
const zones = new Map<string, Zone>();

/** PostgreSQL reads `CET` as a fixed offset and `+02` as west of Greenwich. Intl does neither, so both are refused. */
export function zoneNamed(given: string): Zone {
  budget.spendWork(given.length);
  const name = given.toLowerCase();
  const zone =
    zones.get(name) ?? (name.includes("/") || name === "utc" || name === "gmt" ? load(name) : undefined);
  if (zone === undefined)
    throw new EvaluationError("the time zone is unknown; write UTC or a name such as Europe/Berlin");
  zones.set(name, zone);
  return zone;
}

function load(name: string): Zone | undefined {
  try {
    return new Zone(name);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
