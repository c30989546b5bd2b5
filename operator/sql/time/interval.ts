import { DAY_MS, padded } from "../../runtime/time.ts";
import { EvaluationError } from "../errors.ts";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60_000;
export const HOUR_MS = 3_600_000;

const MAX_COUNT = 2 ** 31 - 1;

/** Removes the noise of binary fractions, as PostgreSQL does. */
const toMillionths = (value: number): number => Math.round(value * 1e6) / 1e6;

/** A span of time. Months and days vary in length, so each is counted apart. */
export class Interval {
  readonly months: number;
  readonly days: number;
  readonly ms: number;

  constructor(months: number, days: number, ms: number) {
    if (!(Math.abs(months) <= MAX_COUNT && Math.abs(days) <= MAX_COUNT && Number.isSafeInteger(ms))) {
      throw new EvaluationError("the interval is out of range");
    }
    // Adding zero turns -0 into 0.
    this.months = months + 0;
    this.days = days + 0;
    this.ms = ms + 0;
  }

  /** Fractions of a month become days, and fractions of a day become time. */
  static fromFractions(months: number, days: number, ms: number): Interval {
    const spareDays = toMillionths((months % 1) * 30);
    const spareMs = toMillionths(((days % 1) + (spareDays % 1)) * 86_400) * SECOND_MS;
    const time = ms + (spareMs % DAY_MS);
    return new Interval(
      Math.trunc(months),
      Math.trunc(days) + Math.trunc(spareDays) + Math.trunc(spareMs / DAY_MS),
      Math.sign(time) * Math.round(Math.abs(time)),
    );
  }

  plus(other: Interval): Interval {
    return new Interval(this.months + other.months, this.days + other.days, this.ms + other.ms);
  }

  negated(): Interval {
    return new Interval(-this.months, -this.days, -this.ms);
  }

  scaled(scale: (part: number) => number): Interval {
    return Interval.fromFractions(scale(this.months), scale(this.days), scale(this.ms));
  }

  /** Its milliseconds for comparing, where a month is 30 days and a day 24 hours. */
  get span(): bigint {
    return BigInt(this.months * 30 + this.days) * BigInt(DAY_MS) + BigInt(this.ms);
  }

  compare(other: Interval): number {
    return Math.sign(Number(this.span - other.span));
  }

  /** As PostgreSQL writes it: `1 year 2 mons -3 days +04:05:06.7`. */
  toString(): string {
    const counts = { year: Math.trunc(this.months / 12), mon: this.months % 12, day: this.days };
    const parts: string[] = [];
    let plus = "";
    for (const [unit, count] of Object.entries(counts)) {
      if (count === 0) continue;
      parts.push(`${count > 0 ? plus : ""}${count} ${unit}${count === 1 ? "" : "s"}`);
      plus = count < 0 ? "+" : "";
    }
    if (this.ms !== 0 || parts.length === 0)
      parts.push((this.ms < 0 ? "-" : plus) + clock(Math.abs(this.ms)));
    return parts.join(" ");
  }
}

function clock(ms: number): string {
  const counts = [ms / HOUR_MS, (ms % HOUR_MS) / MINUTE_MS, (ms % MINUTE_MS) / SECOND_MS];
  const fraction = `.${padded(ms % SECOND_MS, 3)}`.replace(/\.?0*$/, "");
  return counts.map((count) => padded(Math.floor(count), 2)).join(":") + fraction;
}
