/** What to tell a user who writes the SQL of ksqlDB, Flink or a warehouse. */
import type { ScanToken } from "libpg-query";
import { QueryError } from "./errors.ts";

export const USE_WINDOW =
  "keep GROUP BY for the other terms, and set spec.window, such as {size: 1m} or {size: 1h, advance: 5m}";
export const WINDOW_IN_FROM = `a window is not written in the query; name the topic itself in FROM, ${USE_WINDOW}`;
const USE_SUBQUERY =
  "write SELECT * FROM (SELECT *, row_number() OVER (…) AS n FROM orders) o WHERE n = 1, or for the first record of each id in a stream, set spec.deduplicate, such as {by: [id], within: 1h}";
const USE_AS_OF = "write a plain JOIN with a table, and set spec.join to {table: AsOf}";
const USE_SAFE_CAST = "write CASE WHEN pg_input_is_valid(n, 'integer') THEN n::integer END";
const USE_JOIN = "write a plain JOIN, and bound the times with spec.join, such as {before: 1h, after: 1h}";

/** Each pattern is tried at each token, on the tokens from there on, in capitals and with a space between them. */
const FOREIGN: [tokens: RegExp, refusal: string][] = [
  [
    /^CREATE (OR REPLACE )?(STREAM|TABLE|MATERIALIZED) /,
    "CREATE is not supported; write only the SELECT, and name the output in spec.topic.name",
  ],
  [
    /^(WINDOW SESSION|TABLE \( SESSION) \(/,
    "a window is not written in the query; keep GROUP BY for the other terms, and set spec.window, such as {gap: 30m}",
  ],
  [/^TABLE \( CUMULATE \(/, `a window that grows is not supported; ${USE_WINDOW}`],
  [/^WINDOW (TUMBLING|HOPPING) \(/, `a window is not written in the query; ${USE_WINDOW}`],
  [/^(TUMBLE|HOP) \(/, WINDOW_IN_FROM],
  [/^WITHIN (\( )?\d/, `WITHIN is not supported; ${USE_JOIN}`],
  [/^GRACE PERIOD /, "GRACE PERIOD is not supported; set spec.grace, such as 30s"],
  [
    /^WATERMARK FOR /,
    "WATERMARK is not supported; set spec.eventTime, such as {orders: created_at}, and spec.grace",
  ],
  [/^FOR SYSTEM_TIME /, `FOR SYSTEM_TIME is not supported; ${USE_AS_OF}`],
  [/^ASOF (LEFT |INNER )?JOIN /, `ASOF is not supported; ${USE_AS_OF}`],
  [/^QUALIFY (\w+ [(=<]|\()/, `QUALIFY is not supported; ${USE_SUBQUERY}`],
  [/^MATCH_RECOGNIZE \(/, `MATCH_RECOGNIZE is not supported; to pair two events, ${USE_JOIN}`],
  [/^PARTITION BY /, "PARTITION BY is not supported; set spec.key to the expression, such as customer_id"],
  [/^EMIT CHANGES /, "EMIT CHANGES is not needed, since every query runs on; remove it"],
  [/^EMIT FINAL /, "EMIT FINAL is not supported; remove it, and set spec.window.emit to Final"],
  [/^LATERAL (VIEW|TABLE) /, "for a row for each item, write FROM orders, jsonb_array_elements(items) item"],
  [/^(TRY|SAFE)_CAST \(/, `this cast is not supported; ${USE_SAFE_CAST}`],
  [/^INTERVAL \d/, "an interval stands in quotes; write interval '1 hour'"],
];
const LONGEST = 6;

/** For a text that does not parse. A name may look like one of these, so they are never sought in one that does. */
export function refuseDialect(tokens: ScanToken[]): QueryError | undefined {
  const words = tokens.map(({ text }) => text.slice(0, 20).toUpperCase());
  for (const [at, { start }] of tokens.entries()) {
    const ahead = `${words.slice(at, at + LONGEST).join(" ")} `;
    const isInsideOver = words[at] === "PARTITION" && words[at - 1] === "(";
    const refusal = FOREIGN.find(([pattern]) => pattern.test(ahead))?.[1];
    if (refusal !== undefined && !isInsideOver) return new QueryError(refusal, start);
  }
  return undefined;
}

/** PostgreSQL would parse these as something else: a backtick as an operator, and ASOF as the topic's alias. */
export function refuseMisread(tokens: ScanToken[]): QueryError | undefined {
  const backtick = tokens.find(({ text }) => /^[^'"$]*`/.test(text));
  if (backtick)
    return new QueryError(
      'a name is quoted with double quotes, as in "order", and not with backticks',
      backtick.start,
    );
  const at = tokens.findIndex(({ text }) => /^asof$/i.test(text));
  const isName = tokens.some(({ text }, index) => index !== at && /^asof$/i.test(text));
  if (at < 0 || isName || /^(as|from|\.)$/i.test(tokens[at - 1]?.text ?? "")) return undefined;
  const isJoin = /^(join|left|inner)$/i.test(tokens[at + 1]?.text ?? "");
  return isJoin ? refuseDialect(tokens.slice(at, at + 3)) : undefined;
}
