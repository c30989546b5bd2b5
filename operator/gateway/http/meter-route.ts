/** OpenMeter's meter query. */
import * as z from "zod";
import { SUBJECT_COLUMN } from "../../plan/meter.ts";
import { parseInstant } from "../../runtime/time.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { zoneNamed } from "../../sql/time/zones.ts";
import { MAX_WAITING_METER_QUERIES } from "../limits.ts";
import { asCsv, asJson } from "../meters/answer.ts";
import { rollUp, type MeterQuery } from "../meters/roll-up.ts";
import { parsed, Refusal, unavailable } from "./refusal.ts";
import { ageOf, once, type Answer, type Call, type Route, type RouteDeps } from "./route.ts";
import {
  freshParameter,
  SERVED_REFUSALS,
  servedTopicOf,
  tenantHeader,
  tenantParameter,
  topicParameter,
} from "./tenant.ts";

const FILTER = /^filterGroupBy\[(.*)\]$/s;
const CSV = "text/csv";

const several = z.union([z.string(), z.array(z.string())]);
const time = once
  .refine(
    (text) => parseInstant(text) !== undefined,
    "must be an RFC 3339 time, such as 2026-03-01T00:00:00Z, with %2B for a +",
  )
  .meta({ format: "date-time" });
const windowSize = z.enum(["MINUTE", "HOUR", "DAY", "MONTH"], {
  error: "must be MINUTE, HOUR, DAY or MONTH",
});

const query = z.strictObject({
  ...tenantParameter,
  from: time.optional().describe("The start of the period, where a stored window starts."),
  to: time.optional().describe("Its end, likewise. It is not part of the period."),
  windowSize: windowSize.optional().describe("Without it, there is one row for the whole period."),
  windowTimeZone: once
    .refine(isZone, "must be UTC or a name such as Europe/Berlin")
    .default("UTC")
    .describe("Whose days and months these are."),
  subject: several.optional().describe("Only these subjects, each with rows of its own. May be repeated."),
  groupBy: several
    .optional()
    .describe("A GROUP BY column whose values get rows of their own. May be repeated."),
  filterGroupBy: z
    .record(z.string(), once, { error: "must be written as filterGroupBy[name]=value" })
    .optional()
    .describe("Only the windows with these values in their GROUP BY columns."),
  clientId: once.optional().describe("Not used."),
  ...freshParameter,
});

const result = z.object({
  from: z.string().optional(),
  to: z.string().optional(),
  windowSize: windowSize.optional(),
  data: z.array(
    z.object({
      value: z.number().describe("It keeps every digit."),
      windowStart: z.string(),
      windowEnd: z.string(),
      subject: z.string().nullable(),
      groupBy: z.record(z.string(), z.string().nullable()),
    }),
  ),
});

export function meterRoute(deps: RouteDeps): Route {
  /** By Namespace, the last query in line. One that is slow holds up only its own Namespace's. */
  const lines = new Map<string, { last: Promise<unknown>; length: number }>();
  const inLine = async (namespace: string, work: () => Promise<Answer>): Promise<Answer> => {
    const line = lines.get(namespace) ?? { last: Promise.resolve(), length: 0 };
    if (line.length >= MAX_WAITING_METER_QUERIES)
      throw unavailable("Too many of the Namespace's meter queries are waiting");
    const working = line.last.then(work);
    lines.set(
      namespace,
      Object.assign(line, { last: working.catch(() => undefined), length: line.length + 1 }),
    );
    return working.finally(() => --line.length === 0 && lines.delete(namespace));
  };
  return {
    method: "GET",
    url: "/api/v1/meters/:topic/query",
    operationId: "queryMeter",
    summary: "Roll a served window's rows up by period, subject and group",
    params: topicParameter,
    query,
    headers: tenantHeader,
    answers: { 200: { means: "The totals. With `Accept: text/csv`, as CSV.", body: result, orText: CSV } },
    refusals: {
      400: "A parameter is invalid, or the stored windows cannot answer exactly.",
      409: "The topic has rows that its query would not give.",
      ...SERVED_REFUSALS,
    },
    async handle(call) {
      const given = parsed(query, withFilters(call), "the query");
      const asked = meterQueryOf(given);
      const topic = await servedTopicOf(deps, call, given);
      return inLine(topic.namespace, async () => {
        const copy = deps.tables.copyOf(topic);
        const { meter } = copy.topic.served;
        if (typeof meter === "string")
          throw new Refusal(400, `${topic.name} is no meter, since ${meter}; read its rows instead.`);
        const rows = await rollUp(copy, meter, asked);
        const [type, write] = prefersCsv(call) ? [CSV, asCsv] : ["application/json", asJson];
        const headers = { "content-type": `${type}; charset=utf-8`, vary: "accept", ...ageOf(copy) };
        return { status: 200, headers, body: write(asked, rows) };
      });
    },
  };
}

function isZone(name: string): boolean {
  try {
    return budget.waived(() => Boolean(zoneNamed(name)));
  } catch (error) {
    if (error instanceof EvaluationError) return false;
    throw error;
  }
}

const prefersCsv = ({ message }: Call): boolean => /^\s*text\/csv\b/i.test(message.headers.accept ?? "");

/** Gathers each `filterGroupBy[name]`. */
function withFilters({ query }: Call): object {
  const { filters = [], others = [] } = Object.groupBy(Object.entries(query as object), ([name]) =>
    FILTER.test(name) ? "filters" : "others",
  );
  const filterGroupBy = Object.fromEntries<unknown>(
    filters.map(([name, value]) => [FILTER.exec(name)?.[1] ?? "", value]),
  );
  return { filterGroupBy, ...Object.fromEntries<unknown>(others) };
}

function meterQueryOf(given: z.infer<typeof query>): MeterQuery {
  const [from, to] = [given.from, given.to].map((text) =>
    text === undefined ? undefined : parseInstant(text),
  );
  if (from !== undefined && to !== undefined && from >= to)
    throw new Refusal(400, "In the query, to must be later than from.", { field: "to" });
  const subjects = given.subject === undefined ? undefined : [...new Set([given.subject].flat())];
  return {
    ...{ from, to, subjects },
    windowSize: given.windowSize,
    timeZone: given.windowTimeZone,
    groupBy: [...new Set([subjects ? SUBJECT_COLUMN : [], given.groupBy ?? []].flat())],
    filters: Object.entries(given.filterGroupBy ?? {}),
  };
}
