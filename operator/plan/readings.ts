/** How a query reads its topics: which as tables, and in which formats. */
import type { DerivedSpec } from "../api/derived.ts";
import { formatsIn, type TopicFormats } from "../api/formats.ts";
import { Problem } from "../api/reasons.ts";
import { faultInEncoding } from "../formats/record-encoder.ts";
import { ByAlias, FieldError } from "../sql/fragments.ts";
import type { TopicName } from "../sql/query.ts";
import { referenceKey, type Survey } from "../sql/survey.ts";
import { topicKey, type Definition, type TopicKind, type TopicRef } from "./definition.ts";
import { spellingOf } from "./formats.ts";

/** What is known of the topics that a query may read. */
export interface Upstream {
  /** Nothing for a topic that the reader cannot see. */
  kindOf(topic: TopicRef): TopicKind | undefined;
  /** Nothing for plain JSON too. */
  formatsOf?(topic: TopicRef): TopicFormats | undefined;
  /** Whether a person is to read the rows, so that no bytes may pass unread. */
  decodesAll?: true;
  /** Whether a run is under way that reads revisions as a stream, and is not to be rebuilt. */
  keepsRevisions?: boolean;
}

export const ONLY_STREAMS: Upstream = { kindOf: () => "stream" };
export const UNKNOWN_TOPICS: Upstream = { kindOf: () => undefined };

export interface Reading {
  tables: string[];
  streams: string[] | undefined;
}

/** Where a topic's kind is not known, there is a reading for each likely guess, with streams first. */
export function readingsOf(spec: DerivedSpec, survey: Survey, upstream: Upstream): Reading[] | Problem {
  const read = new ByAlias("read", spec.read);
  const takesRevisions = survey.isLinear && readsRevisionsAsRows(spec, survey, upstream);
  const entries = survey.references.map((reference) => {
    const topic = { namespace: reference.namespace ?? spec.namespace, name: reference.name };
    const said = (read.find(reference, reference.alias) ?? read.find(topic, reference.alias))?.[1];
    const kind = upstream.kindOf(topic);
    const isTable = said
      ? said === "Table"
      : kind && (kind === "table" || (kind === "revisions" && !takesRevisions));
    return { key: referenceKey(reference), topic: topicKey(topic), said, isTable };
  });
  try {
    read.requireAllUsed();
  } catch (error) {
    if (error instanceof FieldError) return new Problem("InvalidConfig", error.message);
    throw error;
  }
  const streams = entries.filter(({ said }) => said === "Stream").map(({ topic }) => topic);
  const guesses = entries.some(({ isTable }) => isTable === undefined) ? [Infinity, 0, 1] : [0];
  return guesses.map((firstTable) => ({
    tables: entries.filter(({ isTable }, at) => isTable ?? at >= firstTable).map(({ key }) => key),
    streams: streams.length > 0 ? streams : undefined,
  }));
}

/** The first release read every topic as a stream. Its queries keep their meaning, unless that is to add up revisions. */
function readsRevisionsAsRows(
  spec: DerivedSpec,
  { references }: Survey,
  { keepsRevisions }: Upstream,
): boolean {
  if (!("query" in spec)) return true;
  const { join, window, deduplicate } = spec;
  if (references.length > 1) return (join?.before ?? join?.after) !== undefined;
  return window?.emit !== "Updates" || deduplicate !== undefined || keepsRevisions === true;
}

/**
 * Nothing stands for plain JSON all through, which leaves a definition as the first release had it. Where a topic is not known,
 * a second guess gives it a `keyFormat`, under which `_key` may be of any type.
 */
export function formatsFor(
  spec: DerivedSpec,
  topics: TopicName[],
  upstream: Upstream,
): Definition["formats"][] | Problem {
  const { format, keyFormat, schema, keySchema } = spec.topic;
  const encoding =
    (format ?? keyFormat ?? schema ?? keySchema) === undefined
      ? undefined
      : { format, keyFormat, schema, keySchema };
  const fault = encoding && faultInEncoding(encoding, "spec.topic", true);
  if (fault !== undefined) return new Problem("InvalidConfig", fault);
  const known = topics.map((topic) => {
    const ref = { namespace: topic.namespace ?? spec.namespace, name: topic.name };
    return {
      spelling: spellingOf(topic),
      formats: upstream.formatsOf?.(ref),
      isKnown: upstream.kindOf(ref) !== undefined,
    };
  });
  const guessing = (guess?: TopicFormats): Definition["formats"] => {
    const sources = known.flatMap(({ spelling, formats, isKnown }) => {
      const own = isKnown ? formats : guess;
      return own ? [[spelling, own] as const] : [];
    });
    if (sources.length === 0 && !(encoding && formatsIn(encoding))) return undefined;
    return { sources: Object.fromEntries(sources), encoding, decodesAll: upstream.decodesAll };
  };
  return known.every(({ isKnown }) => isKnown) ? [guessing()] : [guessing(), guessing({ keyFormat: "Json" })];
}
