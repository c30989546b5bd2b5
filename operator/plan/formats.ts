/** What a query decodes of its sources, and in which formats its own topic then is. */
import { formatsIn, isFramed, type Encoding, type TopicFormats } from "../api/formats.ts";
import { expressionsIn, type Expression } from "../sql/expression.ts";
import type { TopicName } from "../sql/query.ts";
import { jsonKey, type Traits } from "../sql/scope.ts";
import type { Definition } from "./definition.ts";
import { fieldsIn } from "./fields.ts";
import type { Graph, PlannedSource, Stage } from "./graph.ts";

/** How a source's records become JSON. Pipelines for which this is the same share the work. */
export interface SourceDecoding extends TopicFormats {
  isTable: boolean;
  /** Whether each part is decoded, and if so whether its bytes are passed on all the same. */
  key: "ignored" | "decoded" | "passed";
  value: "ignored" | "decoded" | "passed";
  /** The fields that are decoded, unless all are. */
  paths: string[][] | undefined;
  /** The columns that the query reads, unless it reads all. */
  columns: string[] | undefined;
  readsEnvelope: boolean;
}

/** As the query spells the topic. */
export const spellingOf = ({ namespace = "", name }: TopicName): string => `${namespace}/${name}`;

export const traitsIn =
  ({ formats }: Pick<Definition, "formats">) =>
  (topic: TopicName): Traits => {
    const { keyFormat, envelope } = formats?.sources[spellingOf(topic)] ?? {};
    return { hasJsonKey: keyFormat !== undefined, hasEnvelope: envelope !== undefined };
  };

/** Which parts of a record go on as the bytes that they came in. Only a filter or a deduplication passes any. */
function passedBy(
  { stages, projection, output }: Graph,
  source: TopicFormats,
  encoding: Encoding = {},
): Record<"key" | "value", boolean> {
  const isPlain =
    output === undefined && stages.every(({ kind }) => kind === "source" || kind === "deduplicate");
  return {
    key: isPlain && !projection.key && !encoding.keyFormat,
    value: isPlain && !projection.columns && !encoding.format && !source.envelope,
  };
}

/** The formats of the derived topic. `graph` is as it was before `withDecoding`. */
export function formatsGivenBy(
  graph: Graph,
  source: TopicFormats = {},
  encoding: Encoding = {},
): TopicFormats | undefined {
  const passed = passedBy(graph, source, encoding);
  const inherits = (passed.key && isFramed(source.keyFormat)) || (passed.value && isFramed(source.format));
  return formatsIn({
    format: passed.value ? source.format : encoding.format,
    keyFormat: passed.key ? source.keyFormat : encoding.keyFormat,
    origins: inherits ? source.origins : undefined,
  });
}

/** `topics` are the query's sources, by stage. */
export function withDecoding(graph: Graph, topics: TopicName[], { formats }: Definition): Graph {
  if (formats === undefined) return graph;
  const sources = topics.map((topic) => formats.sources[spellingOf(topic)]);
  const passed = formats.decodesAll
    ? { key: false, value: false }
    : passedBy(graph, sources[0] ?? {}, formats.encoding);
  const expressions = expressionsIn([graph.stages, graph.projection]);
  const decodings = sources.map(
    (own, stage) =>
      own && decodingOf(own, graph.stages[stage] as Stage & PlannedSource, graph, expressions, passed),
  );
  const stages = graph.stages.map((stage, number): Stage => {
    if (stage.kind === "source") return { ...stage, decoding: decodings[number] };
    const decoding = stage.kind === "table" ? decodings[stage.source] : undefined;
    return stage.kind === "table" && decoding?.envelope
      ? { ...stage, placeholders: { in: decoding.columns } }
      : stage;
  });
  const [first] = decodings;
  const needsKey = first?.key === "decoded" && graph.output === undefined && stages.at(-1)?.kind !== "window";
  const projection = {
    ...graph.projection,
    key: graph.projection.key ?? (needsKey ? jsonKey(0) : undefined),
    passes: { key: first?.key === "passed", value: first?.value === "passed" },
  };
  return { ...graph, stages, projection, encoding: formats.encoding };
}

function decodingOf(
  formats: TopicFormats,
  { input, isTable = false }: PlannedSource,
  { stages, projection, output }: Graph,
  expressions: Expression[],
  passed: Record<"key" | "value", boolean>,
): SourceDecoding | undefined {
  const leaves = leavesIn(expressions).flatMap((it) => ("part" in it && it.input === input ? it : []));
  const reads = (part: string): boolean => leaves.some((it) => it.part === part && it.kind !== "absent");
  const isCopied = stages.some(
    (it) =>
      "flow" in it && it.flow.operations.some((step) => step.kind === "project" && step.columns === input),
  );
  const readsAll =
    leaves.some(
      (it) =>
        it.part === "value" &&
        (it.kind === "text" || (it.kind === "field" && typeof it.path[0] !== "string")),
    ) || (output === undefined ? !projection.columns && !passed.value : isCopied);
  // An edit in place may read what rows in state were not asked for. No edit of a table's query is one.
  const last = stages.at(-1) as Stage;
  const isFixed = stages.length === 1 || ("flow" in last && last.flow.isTable);
  const fields = fieldsIn(expressions, input).map(({ path }) => path);
  const use = (isFormatted: boolean, isRead: boolean, isPassed: boolean): SourceDecoding["key"] =>
    !isFormatted || (!isRead && isFixed) ? "ignored" : isPassed ? "passed" : "decoded";

  const { format, keyFormat, envelope } = formats;
  const key = use(keyFormat !== undefined, reads("key") || !(passed.key || projection.key), passed.key);
  const value = use(
    (format ?? envelope) !== undefined,
    envelope !== undefined || readsAll || reads("value") || isTable,
    passed.value,
  );
  if (key === "ignored" && value === "ignored") return undefined;
  return {
    ...{ ...formats, isTable, key, value },
    paths: readsAll || !isFixed ? undefined : fields.sort(),
    columns: readsAll ? undefined : [...new Set(fields.flatMap((path) => path.slice(0, 1)))].sort(),
    readsEnvelope: envelope !== undefined && (reads("envelope") || !isFixed),
  };
}

/** An expression may stand in another many times. */
function leavesIn(expressions: Expression[]): Expression[] {
  const all = new Set(expressions);
  for (const it of all) for (const operand of "operands" in it ? it.operands : []) all.add(operand);
  return [...all].filter((it) => !("operands" in it));
}
