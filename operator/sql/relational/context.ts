import type { Node } from "libpg-query";
import { QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { isAbout } from "../from-items.ts";
import { ByAlias, EventTimes } from "../fragments.ts";
import type { TopicName } from "../query.ts";
import type { RowScope, TopicBinding, TraitsOf } from "../scope.ts";
import { signatureOfColumn } from "../signature.ts";
import type { SqlSource } from "../source.ts";
import { referenceKey } from "../survey.ts";
import { timestampOf } from "./projection.ts";
import { over, type JoinOperator, type Relation, type SourceOperator } from "./relation.ts";
import type { TopOperator, Window } from "./relation.ts";

const MAX_SOURCES = 16;
const MAX_ROWS = 128;
export const SEPARATELY = "make a part of it a MaterializedTopic, and read that";

export interface JoinSettings {
  bounds?: Pick<JoinOperator, "beforeMs" | "afterMs" | "match">;
  table?: "Latest" | "AsOf";
}

/** What the spec, and the topics' owners, say beside the query. */
export interface Settings {
  /** As `referenceKey` gives them, the entries of FROM that are read as tables. */
  tables: string[];
  window?: Window;
  join?: JoinSettings;
  joins?: Record<string, JoinSettings>;
  deduplicateWithinMs?: number;
  traitsOf?: TraitsOf;
}

/** What a SELECT can see around it. */
export interface Surroundings {
  ctes: ReadonlyMap<string, { query: Node | undefined; names: Node[] | undefined; around: Surroundings }>;
  outer?: RowScope;
}

/** What the parts of one query share. */
export class Context {
  readonly text: SqlSource;
  readonly settings: Settings;
  readonly sources: SourceOperator[] = [];
  readonly eventTimes: EventTimes;
  readonly joins: ByAlias<JoinSettings>;
  /** The number of rows in the frame. */
  width = 0;
  readonly used = new Set<"window" | "join">();
  /** Each `row_number()` and `rank()`, where it stands, and the signature of its column in the query around it. */
  readonly rankings = new Map<TopOperator, { location: number | undefined; column?: string }>();
  readonly #readsOnlyTables: boolean;

  constructor(
    text: SqlSource,
    settings: Settings,
    readsOnlyTables: boolean,
    eventTime?: Record<string, string>,
  ) {
    this.text = text;
    this.settings = settings;
    this.#readsOnlyTables = readsOnlyTables;
    this.eventTimes = new EventTimes(eventTime);
    this.joins = new ByAlias("joins", settings.joins);
  }

  /** Adds a row to the frame. */
  readonly addRow = (): number => {
    if (this.width >= MAX_ROWS) throw new QueryError(`this query has too many parts; ${SEPARATELY}`);
    return this.width++;
  };

  read(topic: TopicName, binding: TopicBinding, location?: number): Relation {
    if (this.sources.length >= MAX_SOURCES)
      throw new QueryError(`a query reads topics ${MAX_SOURCES} times at most; ${SEPARATELY}`, location);
    const { input, alias, hasJsonKey } = Object.assign(binding, this.settings.traitsOf?.(topic));
    const isTable = this.settings.tables.includes(referenceKey({ ...topic, alias }));
    const { eventTime, signature } = this.eventTimes.of(topic, binding) ?? {};
    const operator: SourceOperator = { kind: "source", topic, input, eventTime, isTable };
    const source = this.sources.push(operator) - 1;
    const rows = [{ input, source }];
    const records: Relation = {
      ...{ operator, inputs: [], heads: rows, operations: [], rows },
      key: { input, isArray: false, isJson: hasJsonKey },
      isTable: false,
      isGrouped: false,
      times: [signature ?? timestampOf(input)],
    };
    return isTable ? over({ kind: "table", input, source, eventTime }, [records], { isTable }) : records;
  }

  /** The spec's window is for the first GROUP BY over a stream or, in a query without any stream, over a table. */
  windowOver({ isTable, isGrouped }: Relation): Window | undefined {
    if (isGrouped || (isTable && !this.#readsOnlyTables)) return undefined;
    this.used.add("window");
    return this.settings.window;
  }

  /** Takes the bounds that a condition puts on the ranks in these rows of the frame. */
  boundRanks(condition: Expression | undefined, rows: number[]): void {
    if (condition === undefined) return;
    for (const [top, { column }] of this.rankings) {
      const isRank = (it: Expression): boolean =>
        it.type === "integer" && isAbout(it, rows) && signatureOfColumn(it) === column;
      top.limit = Math.min(top.limit, boundIn(condition, isRank));
    }
  }
}

/** The greatest rank that can meet the condition. */
function boundIn(condition: Expression, isRank: (it: Expression) => boolean): number {
  if (condition.kind === "and" || condition.kind === "or") {
    const bounds = condition.operands.map((it) => boundIn(it, isRank));
    return condition.kind === "and" ? Math.min(...bounds) : Math.max(0, ...bounds);
  }
  if (condition.kind !== "compare") return Infinity;
  const [left, right] = condition.operands;
  const [column, bound, strictly] = right.kind === "literal" ? [left, right, "<"] : [right, left, ">"];
  if (bound.kind !== "literal" || typeof bound.value !== "number") return Infinity;
  if (![strictly, `${strictly}=`, "="].includes(condition.operator) || !isRank(column)) return Infinity;
  return Math.max(0, bound.value - Number(condition.operator === strictly));
}
