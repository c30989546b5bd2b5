import type { Node } from "libpg-query";
import { QueryError } from "../errors.ts";
import { conjunctsOf, type Expression } from "../expression.ts";
import { isAbout } from "../from-items.ts";
import { ByAlias, EventTimes } from "../fragments.ts";
import type { TopicName } from "../query.ts";
import { RowScope, type TopicBinding } from "../scope.ts";
import { signatureOfColumn } from "../signature.ts";
import type { SqlSource } from "../source.ts";
import { referenceKey } from "../survey.ts";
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
    const { input, alias } = binding;
    const isTable = this.settings.tables.includes(referenceKey({ ...topic, alias }));
    const { eventTime, signature } = this.eventTimes.of(topic, binding) ?? {};
    const operator: SourceOperator = { kind: "source", topic, input, eventTime, isTable };
    const source = this.sources.push(operator) - 1;
    const rows = [{ input, source }];
    const records: Relation = {
      ...{ operator, inputs: [], heads: rows, operations: [], rows },
      key: { input, isArray: false },
      isTable: false,
      isGrouped: false,
      times: [signature ?? signatureOfColumn(new RowScope([binding]).resolve(["_time"], "_time", false))],
    };
    return isTable ? over({ kind: "table", input, source, eventTime }, [records], { isTable }) : records;
  }

  /** The spec's window is for the first GROUP BY over a stream or, in a query without any stream, over a table. */
  windowOver({ isTable, isGrouped }: Relation): Window | undefined {
    if (isGrouped || (isTable && !this.#readsOnlyTables)) return undefined;
    this.used.add("window");
    return this.settings.window;
  }

  /** Takes the bounds that a condition puts on the ranks of subqueries, or on those in some rows of the frame. */
  boundRanks(condition: Expression | undefined, rows?: number[]): void {
    for (const term of conjunctsOf(condition)) {
      if (term.kind !== "compare") continue;
      const [left, right] = term.operands;
      const [column, bound, strictly] = right.kind === "literal" ? [left, right, "<"] : [right, left, ">"];
      if (bound.kind !== "literal" || typeof bound.value !== "number") continue;
      if (![strictly, `${strictly}=`, "="].includes(term.operator)) continue;
      if (rows && !isAbout(column, rows)) continue;
      const limit = Math.max(0, bound.value - Number(term.operator === strictly));
      for (const [top, ranking] of this.rankings)
        if (ranking.column === signatureOfColumn(column)) top.limit = Math.min(top.limit, limit);
    }
  }
}
