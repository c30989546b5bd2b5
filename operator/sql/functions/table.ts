/** Every function and operator. The analyzer calls from this table, and the reference page is made from it. */
import { arrays } from "./arrays.ts";
import type { Definition, Family } from "./definition.ts";
import { floats } from "./floats.ts";
import { formatting } from "./formatting.ts";
import { general } from "./general.ts";
import { hashes } from "./hashes.ts";
import { jsonBuilding } from "./json-building.ts";
import { jsonReading } from "./json-reading.ts";
import { mathematics } from "./mathematics.ts";
import { numbers } from "./numbers.ts";
import { regex } from "./regex.ts";
import { rows } from "./rows.ts";
import { text } from "./text.ts";
import { timeArithmetic } from "./time-arithmetic.ts";
import { time } from "./time.ts";

/** The order matters: `a - b` tries numbers, then times, then JSON. */
export const FAMILIES: readonly Family[] = [
  general,
  text,
  regex,
  hashes,
  numbers,
  mathematics,
  floats,
  time,
  timeArithmetic,
  formatting,
  jsonReading,
  jsonBuilding,
  arrays,
  rows,
];

const DEFINITIONS = FAMILIES.flatMap((family) => (family === rows ? [] : family.definitions));
const BY_NAME = new Map(
  DEFINITIONS.flatMap(({ names }) => names).map((name) => [
    name,
    DEFINITIONS.filter((it) => it.names.includes(name)),
  ]),
);

export const FUNCTION_NAMES = [...BY_NAME.keys(), ...rows.definitions.flatMap(({ names }) => names)].filter(
  (name) => /^[a-z]/.test(name),
);

export function definitionsOf(name: string): readonly Definition[] {
  return BY_NAME.get(name) ?? [];
}
