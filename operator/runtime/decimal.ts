/** The most digits that a number may have on either side of its point. It stops `1e999999999` cheaply. */
export const MAX_DIGITS = 1000;

const LITERAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;

const SMALL_POWERS = Array.from({ length: 64 }, (_, power) => 10n ** BigInt(power));

export const ten = (power: number): bigint => SMALL_POWERS[power] ?? 10n ** BigInt(power);
export const abs = (value: bigint): bigint => (value < 0n ? -value : value);

/** An exact number, `units` × 10^-`scale`. Results have the scale that PostgreSQL's `numeric` gives them. */
export class Decimal {
  readonly units: bigint;
  readonly scale: number;

  constructor(units: bigint, scale = 0) {
    this.units = units;
    this.scale = scale;
  }

  static parse(text: string): Decimal | "malformed" | "too large" {
    const [, sign = "", whole = "", fraction = "", exponent = "0"] = LITERAL.exec(text) ?? [];
    if (whole === "" && fraction === "") return "malformed";
    const scale = fraction.length - Number(exponent);
    if (scale > MAX_DIGITS || whole.length + Number(exponent) > MAX_DIGITS) return "too large";
    const units = BigInt(sign + whole + fraction);
    return scale < 0 ? new Decimal(units * ten(-scale)) : new Decimal(units, scale);
  }

  get wholeDigits(): number {
    return abs(this.units).toString().length - this.scale;
  }

  /** The place of the first digit in base 10,000. */
  get weight(): number {
    return this.#leadingGroup().weight;
  }

  compare(other: Decimal): number {
    const scale = Math.max(this.scale, other.scale);
    const a = this.#unitsAt(scale);
    const b = other.#unitsAt(scale);
    return a === b ? 0 : a < b ? -1 : 1;
  }

  negated(): Decimal {
    return new Decimal(-this.units, this.scale);
  }

  plus(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(this.#unitsAt(scale) + other.#unitsAt(scale), scale);
  }

  minus(other: Decimal): Decimal {
    return this.plus(other.negated());
  }

  times(other: Decimal): Decimal {
    return new Decimal(this.units * other.units, this.scale + other.scale);
  }

  remainder(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(this.#unitsAt(scale) % other.#unitsAt(scale), scale);
  }

  /** The quotient to at least 16 significant digits. */
  dividedBy(other: Decimal): Decimal {
    const [a, b] = [this.#leadingGroup(), other.#leadingGroup()];
    const weight = a.weight - b.weight - (a.digits <= b.digits ? 1 : 0);
    const scale = Math.min(MAX_DIGITS, Math.max(16 - weight * 4, this.scale, other.scale));
    return new Decimal(
      roundedQuotient(this.units * ten(scale - this.scale + other.scale), other.units),
      scale,
    );
  }

  /** Rounds half away from zero. A negative scale rounds to tens, hundreds and so on. */
  rounded(scale: number): Decimal {
    return this.#rescaled(scale, roundedQuotient);
  }

  /** Rounds towards zero. */
  truncated(scale: number): Decimal {
    return this.#rescaled(scale, (dividend, divisor) => dividend / divisor);
  }

  /** The greatest whole number that is not above this one. */
  floor(): Decimal {
    return this.#rescaled(0, (dividend, divisor) => dividend / divisor - (dividend % divisor < 0n ? 1n : 0n));
  }

  /** The same number without trailing zeros, so that equal numbers have equal text. */
  trimmed(): Decimal {
    let { units, scale } = this;
    for (; scale > 0 && units % 10n === 0n; scale--) units /= 10n;
    return new Decimal(units, scale);
  }

  toString(): string {
    // A BigInt is slow to print.
    const size = Math.abs(Number(this.units));
    const digits = String(Number.isSafeInteger(size) ? size : abs(this.units)).padStart(this.scale + 1, "0");
    const point = digits.length - this.scale;
    const fraction = this.scale > 0 ? `.${digits.slice(point)}` : "";
    return `${this.units < 0n ? "-" : ""}${digits.slice(0, point)}${fraction}`;
  }

  #rescaled(scale: number, quotient: (dividend: bigint, divisor: bigint) => bigint): Decimal {
    if (scale >= this.scale) return new Decimal(this.#unitsAt(scale), scale);
    const units = quotient(this.units, ten(this.scale - scale));
    return scale < 0 ? new Decimal(units * ten(-scale)) : new Decimal(units, scale);
  }

  #unitsAt(scale: number): bigint {
    return scale === this.scale ? this.units : this.units * ten(scale - this.scale);
  }

  /** PostgreSQL stores numbers in base 10,000, and sizes a quotient by each side's first such digit. */
  #leadingGroup(): { weight: number; digits: number } {
    if (this.units === 0n) return { weight: 0, digits: 0 };
    const weight = Math.floor((this.wholeDigits - 1) / 4);
    const width = this.wholeDigits - weight * 4;
    return { weight, digits: Number(String(abs(this.units)).padEnd(width, "0").slice(0, width)) };
  }
}

export function roundedQuotient(dividend: bigint, divisor: bigint): bigint {
  const magnitude = (2n * abs(dividend) + abs(divisor)) / (2n * abs(divisor));
  return dividend < 0n === divisor < 0n ? magnitude : -magnitude;
}
