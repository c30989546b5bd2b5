/** Why a derived topic has what it has, in a sentence, from its resource alone. */
import type { DerivedSpec } from "../api/derived.ts";
import { formatDuration, parseDuration } from "../api/duration.ts";
import type { StageStatus, StatusFields } from "../api/status.ts";
import type { WarningReason } from "../api/warnings.ts";
import { counted } from "../runtime/suggest.ts";
import { describesPartition } from "./topics.ts";

/** Fewer late records at the end, among many that were not, are stragglers and no cause. */
const MANY_LATE = 10;
/** With the noun that it puts in the plural. */
const NUMBER = /\b\d[\d,]*( records?)?/g;

const GROUPINGS = ["window", "aggregate", "session"];
const TABLE_JOINS = ["table-join", "lookup", "as-of"];
/** The least that each takes. */
const CALENDAR = { Day: "23h", Week: "167h", Month: "671h", Quarter: "2159h", Year: "365d" };

export interface Case {
  spec: DerivedSpec;
  status: StatusFields;
  /** The resource that fills a topic, if the caller can see one. */
  fillerOf: (kafkaName: string) => string | undefined;
}

interface Facts extends Case {
  records: NonNullable<StatusFields["records"]>;
  stages: StageStatus[];
  sources: StageStatus[];
  join: StageStatus | undefined;
}

/** The first that speaks has the cause. They follow a record's way. */
const CAUSES: ((facts: Facts) => string | undefined)[] = [
  noInput,
  longBacklog,
  allLate,
  allDead,
  filterPassesNothing,
  joinNeverMeets,
  tableNeverMet,
  waitsForWatermark,
  stepPassesNothing,
  ({ status }) => warning(status, "EventTimeInSeconds", "RetentionTooShort", "FieldNeverSeen"),
];

/** Of a resource that is Ready. */
export function diagnose(given: Case): string {
  const facts = factsOf(given);
  if (facts === undefined)
    return "Its status has no figures; upgrade the operator and the CRDs to this release.";
  const { lag } = given.status;
  const rest = lag ? `has ${counted(lag, "offset")} to go` : "waits only for new input";
  return firstOf(CAUSES, facts) ?? `It has written ${counted(facts.records.out, "record")}, and ${rest}.`;
}

/**
 * What the diagnosis comes to without its numbers, so it stays the same while records flow. Some rows wait for the
 * watermark in a healthy pipeline too, so that counts in full only with `watchesWatermark`.
 */
export function gistOf(spec: DerivedSpec, status: StatusFields, watchesWatermark: boolean): unknown {
  const facts = factsOf({ spec, status, fillerOf: () => undefined });
  if (facts === undefined) return undefined;
  const others = CAUSES.filter((cause) => cause !== waitsForWatermark);
  const [isEmpty, wait] = [facts.records.out === 0, waitsForWatermark(facts)];
  return {
    isEmpty,
    cause: firstOf(others, facts)?.replace(NUMBER, ""),
    wait: watchesWatermark ? wait : isEmpty && wait !== undefined,
  };
}

function factsOf(given: Case): Facts | undefined {
  const { stages, records } = given.status;
  if (stages === undefined || records === undefined) return undefined;
  const sources = stages.filter(({ kind }) => kind === "source");
  return { ...given, records, stages, sources, join: stages.find(({ kind }) => kind === "join") };
}

function firstOf(causes: typeof CAUSES, facts: Facts): string | undefined {
  return causes
    .values()
    .map((cause) => cause(facts))
    .find((found) => found !== undefined);
}

function warning({ warnings }: StatusFields, ...reasons: WarningReason[]): string | undefined {
  return warnings?.find(({ reason }) => reasons.some((it) => it === reason))?.message;
}

/** A field that is always NULL is the likeliest cause of rows that go nowhere, and has the better remedy. */
function orMissingField({ status }: Facts, fact: string, remedy: string): string {
  const missing = warning(status, "FieldNeverSeen");
  return missing === undefined ? `${fact}; ${remedy}.` : `${fact}, and ${missing.replace(/^N/, "n")}`;
}

function noInput({ spec, sources, join, records, fillerOf }: Facts): string | undefined {
  const needed = join?.notes?.keepsUnmatched === undefined ? sources : sources.slice(0, 1);
  const topic = needed.find((it) => it.records.in === 0 && it.lag === 0)?.topic;
  if (topic === undefined || records.out > 0) return undefined;
  if (spec.startFrom !== "Earliest")
    return `No record has come to ${topic} since startFrom: ${spec.startFrom}; for the older ones, set startFrom: Earliest and raise spec.rebuild.`;
  const filler = fillerOf(topic);
  const remedy = filler
    ? `run millrace explain ${filler}, which fills it`
    : "check that its producers write to that name";
  return `${topic} has had no record; ${remedy}.`;
}

/** A busy pipeline is always a little behind, and that must not hide a cause further on. */
function longBacklog({ stages, records }: Facts): string | undefined {
  const stage = stages.find(({ lag = Infinity, records }) => lag > records.in);
  if (stage === undefined) return undefined;
  return stage.lag === undefined
    ? `Kafka does not tell where ${stage.topic} ends; check its brokers.`
    : `It has written ${counted(records.out, "record")}, and has ${counted(stage.lag, "offset")} of ${stage.topic} to go.`;
}

function allLate({ stages }: Facts): string | undefined {
  const stage = stages.find(
    ({ lateInARow = 0, records }) => lateInARow > 0 && lateInARow >= Math.min(MANY_LATE, records.in / 2),
  );
  if (stage === undefined) return undefined;
  const { lateInARow = 0, kind, watermark } = stage;
  return (
    `The last ${lateInARow === 1 ? "record was" : `${counted(lateInARow, "record")} were`} late for the ${kind}, ` +
    `whose watermark has reached ${watermark?.time ?? "a later time"}; to take older event times, ` +
    "lengthen spec.grace and raise spec.rebuild."
  );
}

function allDead(facts: Facts): string | undefined {
  const { spec, status, records } = facts;
  const { deadLetters = 0 } = status;
  if (records.out > 0 || deadLetters === 0 || deadLetters < records.in - records.filtered) return undefined;
  const fact = `Every record that was not filtered out is a dead letter, ${deadLetters} in all`;
  return orMissingField(facts, fact, `millrace dead-letters ${spec.namespace} says why`);
}

function filterPassesNothing(facts: Facts): string | undefined {
  const { spec, sources, join, records } = facts;
  const dry = sources.find(({ records: it }) => it.filtered > 0 && it.filtered === it.in && it.out === 0);
  if (dry === undefined || records.out > 0) return undefined;
  const filter = !("query" in spec) ? "spec.filter" : join ? "WHERE or ON" : "WHERE";
  const fact = `No record of ${dry.topic} has passed ${filter}, of ${dry.records.in} so far`;
  return orMissingField(
    facts,
    fact,
    `compare it with millrace tail ${dry.topic}, then correct it and raise spec.rebuild`,
  );
}

function joinNeverMeets(facts: Facts): string | undefined {
  const { stages, join, records } = facts;
  const sides = (join?.inputs ?? []).flatMap((input) => stages[input] ?? []);
  const [left, right] = sides;
  const { paired, failedOn, keysMet, keepsUnmatched, rightLaterMs, rightEarlierMs, unwatched } =
    join?.notes ?? {};
  if (!(left && right) || paired || (records.out > 0 && !keepsUnmatched)) return undefined;
  const correct = "correct ON, and raise spec.rebuild";
  const keyless = sides.find(({ records: it }) => it.unmatched > 0 && it.out === 0);
  if (keyless)
    return orMissingField(facts, `The join key is NULL in every record of ${keyless.topic}`, correct);
  if (unwatched) return undefined;
  if (failedOn)
    return orMissingField(facts, "The join's keys meet, but the rest of ON holds for no pair", correct);
  // With First, ON is tried only once the watermark has passed the partner.
  if (keysMet || left.records.out === 0 || right.records.out === 0) return undefined;
  const gapMs = rightLaterMs ?? rightEarlierMs;
  if (gapMs === undefined) {
    const [lefts, rights] = [left, right].map((it) => `${counted(it.records.out, "record")} of ${it.topic}`);
    const fact = `The join's keys never meet within its bounds, among ${lefts ?? ""} and ${rights ?? ""}`;
    return orMissingField(facts, fact, `compare them with millrace tail, then ${correct}`);
  }
  const [bound, gap] = [rightLaterMs ? "after" : "before", formatDuration(Math.ceil(gapMs / 1000) * 1000)];
  return (
    `The join's keys meet, but not within its bounds: a right record was ${gap} ${bound} its left one; ` +
    `set spec.join.${bound} to ${gap} or more, and raise spec.rebuild.`
  );
}

function tableNeverMet(facts: Facts): string | undefined {
  const { stages, records } = facts;
  const dry = stages.find(
    ({ kind, records: it, notes }) =>
      TABLE_JOINS.includes(kind) && it.in > 0 && !notes?.paired && it.out === 0,
  );
  if (dry === undefined || records.out > 0 || stages.some(({ lag }) => lag !== 0)) return undefined;
  if (dry.oldestWaiting !== undefined && dry.records.unmatched === 0) return undefined;
  const remedy = "compare their keys with millrace tail, then correct ON, and raise spec.rebuild";
  return orMissingField(facts, `No rows of the ${dry.kind}'s two sides have met`, remedy);
}

function waitsForWatermark({ spec, stages }: Facts): string | undefined {
  if (!("query" in spec)) return undefined;
  const { window, join, grace, idleAfter } = spec;
  /** For how long after a row's time the stage keeps it back. Updates, and the pairs of All, come at once. */
  const waitOf = ({ kind, notes }: StageStatus): string | undefined => {
    if (GROUPINGS.includes(kind))
      return window?.emit === "Final"
        ? (window.size ?? window.gap ?? CALENDAR[window.calendar ?? "Day"])
        : undefined;
    if (kind !== "join") return "0s";
    return notes?.keepsUnmatched || join?.match === "First" ? (join?.after ?? "0s") : undefined;
  };
  const stage = stages.find((it) => it.oldestWaiting !== undefined && waitOf(it) !== undefined);
  if (stage === undefined) return undefined;
  const due = new Date(Date.parse(stage.oldestWaiting ?? "") + (parseDuration(waitOf(stage) ?? "") ?? 0));
  const { time, heldBy } = stage.watermark ?? {};
  const fact = `The ${stage.kind}'s next rows wait for its watermark to reach ${due.toISOString()}`;
  if (heldBy === undefined) return `${fact}; its input is idle, so it gets there at the pace of the clock.`;
  const held = `${heldBy} holds it ${time === undefined ? "back" : `at ${time}`}`;
  if (!describesPartition(heldBy))
    return `${fact}, and ${held}; run millrace explain ${heldBy} to see what that waits for.`;
  const otherwise =
    idleAfter === "Never"
      ? "or set spec.idleAfter, such as to 10s"
      : `or wait until it has been silent for ${idleAfter}`;
  return `${fact}, and ${held}; send it a record that is ${grace} newer still, ${otherwise}.`;
}

function stepPassesNothing(facts: Facts): string | undefined {
  const { stages, records } = facts;
  const dry = stages.find((it) => it.kind !== "source" && it.records.in > 0 && it.records.out === 0);
  if (dry === undefined || records.out > 0 || stages.some(({ lag }) => lag !== 0)) return undefined;
  if (dry.notes?.unwatched)
    return `It has written no record, and most rows reached the ${dry.kind} before an upgrade; raise spec.rebuild, and ask again.`;
  const fact = GROUPINGS.includes(dry.kind)
    ? "No group has passed HAVING"
    : `No row of the ${dry.kind} has passed WHERE`;
  return orMissingField(facts, fact, "correct it, and raise spec.rebuild");
}
