/** What a pipeline computes, as the ledger and the catalog store it. Released fields must keep their meaning. */
import * as z from "zod";
import { calendar, emit, lookup, match, onError, tombstones } from "../api/derived.ts";
import { encoding, topicFormats } from "../api/formats.ts";

export const topicRef = z.object({ namespace: z.string(), name: z.string() });

const expressions = { key: z.string().optional(), deleteWhen: z.string().optional() };

const bounds = z.object({ beforeMs: z.int(), afterMs: z.int(), match });

/** What a stateful pipeline does with time. A relational one has only the first two. */
const timing = z.object({
  graceMs: z.int(),
  /** Null for never. */
  idleAfterMs: z.int().nullable(),
  join: bounds.optional(),
  deduplicate: z.object({ withinMs: z.int() }).optional(),
  window: z.object({ sizeMs: z.int(), advanceMs: z.int(), emit }).optional(),
});

const joinSettings = z.object({ bounds: bounds.optional(), table: lookup.optional() });
const anyWindow = z.object({ emit, retainMs: z.int().optional() });

/** What a query that is not linear, or that reads a table, has beside its SQL. */
const relational = z.object({
  tables: z.array(z.string()),
  window: z
    .union([
      anyWindow.extend({ sizeMs: z.int(), advanceMs: z.int() }),
      anyWindow.extend({ gapMs: z.int() }),
      anyWindow.extend({ calendar, timeZone: z.string() }),
    ])
    .optional(),
  join: joinSettings.optional(),
  joins: z.record(z.string(), joinSettings).optional(),
  deduplicateWithinMs: z.int().optional(),
  /** It follows from the rest. Its readers need it without planning the query. */
  givesTable: z.boolean().optional(),
});

const formats = z.object({
  /** By `spellingOf`, the sources that are not plain JSON. */
  sources: z.record(z.string(), topicFormats),
  /** What the spec says of the derived topic. */
  encoding: encoding.optional(),
  /** It follows from the rest. The topic's readers need it without planning the query. */
  gives: topicFormats.optional(),
  /** For a run whose rows a person reads. No bytes pass unread. */
  decodesAll: z.literal(true).optional(),
});

export const definition = z.object({
  sql: z.union([
    z.object({
      query: z.string(),
      ...expressions,
      /** `deduplicate.by`. */
      identity: z.array(z.string()).optional(),
      eventTime: z.record(z.string(), z.string()).optional(),
    }),
    z.object({
      source: topicRef,
      select: z.string().optional(),
      filter: z.string().optional(),
      ...expressions,
    }),
  ]),
  tombstones: tombstones.optional(),
  onError,
  /** Absent for a stateless pipeline. */
  timing: timing.optional(),
  relational: relational.optional(),
  /** By `topicKey`, the sources that `spec.read` calls streams. */
  streams: z.array(z.string()).optional(),
  formats: formats.optional(),
});

export type TopicRef = z.infer<typeof topicRef>;
export type Timing = z.infer<typeof timing>;
export type Relational = z.infer<typeof relational>;
export type Definition = z.infer<typeof definition>;

/** The key of a topic, and of the pipeline that fills it. */
export function topicKey({ namespace, name }: TopicRef): string {
  return `${namespace}/${name}`;
}

/** As a query names it. */
export const describeTopic = ({ namespace, name }: TopicRef): string => `${namespace}.${name}`;

/** `revisions` is a linear query's `Updates`: a table that the first release read as a stream. */
export type TopicKind = "stream" | "table" | "revisions";

/** What a pipeline's topic is. */
export function kindGivenBy({ relational, timing }: Definition): TopicKind {
  return relational?.givesTable ? "table" : timing?.window?.emit === "Updates" ? "revisions" : "stream";
}

/** From a status. */
export const kindHeldBy = ({ holds }: { holds?: "Table" | "Updates" }): TopicKind =>
  holds === undefined ? "stream" : holds === "Table" ? "table" : "revisions";
