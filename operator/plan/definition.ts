/** What a pipeline computes, as the ledger and the catalog store it. Released fields must keep their meaning. */
import * as z from "zod";
import { emit, match, onError, tombstones } from "../api/derived.ts";
import { parseQuery, type Parsed } from "../sql/parse.ts";

export const topicRef = z.object({ namespace: z.string(), name: z.string() });

const expressions = { key: z.string().optional(), deleteWhen: z.string().optional() };

/** What a stateful pipeline does with time. */
const timing = z.object({
  graceMs: z.int(),
  /** Null for never. */
  idleAfterMs: z.int().nullable(),
  join: z.object({ beforeMs: z.int(), afterMs: z.int(), match }).optional(),
  deduplicate: z.object({ withinMs: z.int() }).optional(),
  window: z.object({ sizeMs: z.int(), advanceMs: z.int(), emit }).optional(),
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
});

export type TopicRef = z.infer<typeof topicRef>;
export type Timing = z.infer<typeof timing>;
export type Definition = z.infer<typeof definition>;

/** The key of a topic, and of the pipeline that fills it. */
export function topicKey({ namespace, name }: TopicRef): string {
  return `${namespace}/${name}`;
}

/** The SQL parser must be loaded. */
export function parseDefinition({ sql, timing }: Definition): Parsed {
  return parseQuery(sql, timing?.window !== undefined);
}
