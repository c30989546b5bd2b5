/** Queries and records that would each take a worker many seconds, or gigabytes. */
export const times = <Item>(count: number, item: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => item(index));

export const columns = (count: number, sql: string): string =>
  times(count, (at) => `${sql} AS c${at}`).join(", ");

export const LETTERS = "a".repeat(990_000);

export const WIDE_ROW = {
  query: `SELECT ${columns(300, "repeat(s, n)")} FROM t`,
  record: { s: "abcd", n: 1_000_000 },
};

export const LONG_LIKE = {
  query: `SELECT id FROM t WHERE s LIKE '%${"a_".repeat(2000)}c%'`,
  record: { s: LETTERS },
};

export const LONG_REGEX = {
  query: `SELECT regexp_count(s, '${"a.".repeat(490)}c') AS n FROM t`,
  record: { s: `${LETTERS}bbc` },
};

const fiveArrays = times(5, (at) => `jsonb_array_elements(items) a${at}`).join(", ");
const items = times(100, () => ({ none: [] }));

/** Ten billion rows are tried, and none is finished. */
export const EMPTY_PRODUCT = {
  query: `SELECT id FROM t, ${fiveArrays}, jsonb_array_elements(nothing) z`,
  record: { items, nothing: [] },
};

/** The same, but the last array depends on every item before it. */
export const DEPENDENT_PRODUCT = {
  query: `SELECT id FROM t, ${fiveArrays}, jsonb_array_elements(coalesce(${times(5, (at) => `a${at}.none`)})) z`,
  record: { items },
};
