/**
 * Random queries over the tables a, b and c and the stream e. Each part has the columns x (a whole number), y (a decimal)
 * and s (text), so any part fits into any other. The same text runs in PostgreSQL.
 */
import { pick } from "../../support/random.ts";

export const TABLES = ["a", "b", "c"];
export const STREAM = "e";

export class Grammar {
  /** The shapes that the last query has. */
  readonly shapes = new Set<string>();
  readonly #random;
  /** A query may read 16 topics. */
  #reads = 0;

  constructor(random) {
    this.#random = random;
  }

  /** One that gives a table. */
  query(depth: number): string {
    if (depth === 0 || this.#reads > 6) return this.#scan(this.#table());
    const [shape, build] = this.#one(...Object.entries(this.#builders));
    this.shapes.add(shape);
    return build(depth - 1);
  }

  readonly #builders = {
    filter: (depth) => this.#scan(this.#from(depth)),
    unnest: () =>
      `SELECT x, i::text::numeric AS y, s FROM ${this.#table()} r ${this.#one(", jsonb_array_elements(l) i", "LEFT JOIN jsonb_array_elements(l) i ON true")}`,
    "inner join": (depth) => this.#join("JOIN", depth),
    "left join": (depth) => this.#join("LEFT JOIN", depth),
    "right join": (depth) => this.#join("RIGHT JOIN", depth),
    "full join": (depth) => this.#join("FULL JOIN", depth),
    "join by key": (depth) =>
      `SELECT l.x, r.y, r.s FROM ${this.#from(depth)} l ${this.#anyJoin()} ${this.#table()} r ON r._key = 'k' || l.x::text`,
    "join with USING": (depth) =>
      `SELECT x, l.y, r.s FROM ${this.#from(depth)} l ${this.#anyJoin()} ${this.#from(0)} r USING (x)`,
    "join of three": (depth) => {
      const [l, m, r] = [this.#from(depth), this.#from(0), this.#from(0)];
      const from = this.#one(
        `${l} l ${this.#anyJoin()} ${m} m ON l.x = m.x ${this.#anyJoin()} ${r} r ON r.s = ${this.#one("l", "m")}.s WHERE true`,
        `${l} l ${this.#anyJoin()} (${m} m ${this.#anyJoin()} ${r} r ON r.s = m.s) ON l.x = m.x WHERE true`,
        `${l} l, ${m} m, ${r} r WHERE l.x = m.x AND r.s = m.s`,
        `${l} l, ${m} m ${this.#anyJoin()} ${r} r ON r.s = m.s WHERE l.x = r.x`,
      );
      return `SELECT l.x, m.y, r.s FROM ${from} AND ${this.#condition(this.#one("l", "m", "r"))}`;
    },
    exists: (depth) => this.#exists("", depth),
    "not exists": (depth) => this.#exists("NOT", depth),
    in: (depth) => {
      const inner = this.#one(
        () => `l.x IN (SELECT r.x FROM ${this.#from(depth)} r WHERE ${this.#condition("r")})`,
        () => `(l.x, l.s) IN (SELECT r.x, r.s FROM ${this.#from(depth)} r)`,
        () => `l.x IN (SELECT count(*) FROM ${this.#from(depth)} r GROUP BY r.s)`,
      )();
      return `SELECT x, y, s FROM ${this.#from(0)} l WHERE ${inner} ${this.#one("", `OR ${this.#condition("l")}`)}`;
    },
    "group by": (depth) => this.#grouped(this.#from(depth)),
    "group by over a stream": () => this.#grouped(this.#stream()),
    "aggregate alone": (depth) =>
      `SELECT ${this.#whole()} AS x, ${this.#decimal()} AS y, ${this.#text()} AS s FROM ${this.#either(depth)} r`,
    distinct: (depth) => `SELECT DISTINCT x, ${this.#one("y", "1.5")} AS y, s FROM ${this.#either(depth)} r`,
    "distinct on": (depth) =>
      `SELECT DISTINCT ON (s) x, y, s FROM ${this.#either(depth)} r ORDER BY s, ${this.#order("x", "y")}`,
    limit: (depth) =>
      `SELECT x, y, s FROM ${this.#either(depth)} r ORDER BY ${this.#one(
        `${this.#order("y", "x", "s")} LIMIT ${this.#random(5)} ${this.#one("", "OFFSET 1")}`,
        `${this.#order("s")} FETCH FIRST 2 ROWS WITH TIES`,
      )}`,
    row_number: (depth) =>
      this.#ranked(`row_number() OVER (PARTITION BY s ORDER BY ${this.#order("y", "x")})`, depth),
    rank: (depth) =>
      this.#ranked(`rank() OVER (${this.#one("", "PARTITION BY s")} ORDER BY ${this.#order("x")})`, depth),
    "union all": (depth) =>
      `(${this.query(depth)}) UNION ALL (${this.query(0)}) ${this.#one("", `UNION ALL (${this.query(0)})`)}`,
    union: (depth) => `(${this.query(depth)}) UNION (${this.query(0)})`,
    with: (depth) => {
      const inner = this.query(Math.min(1, depth));
      this.#reads += 4;
      return `WITH w AS (${inner}), v (x, y, s) AS (SELECT x + 1 AS p, y, s FROM w) SELECT w.x, v.y, v.s FROM w JOIN v ON w.x = v.x`;
    },
  };

  #one(...choices) {
    return pick(this.#random, choices);
  }

  #table(): string {
    this.#reads++;
    return this.#one(...TABLES);
  }

  #from(depth: number): string {
    if (depth === 0 && this.#random(4) > 0) return this.#table();
    this.shapes.add("subquery");
    return `(${this.query(depth)})`;
  }

  #stream(): string {
    this.#reads += 2;
    return this.#one(
      STREAM,
      `(${this.#scan(STREAM)})`,
      `(${this.#scan(STREAM)} UNION ALL ${this.#scan(STREAM)})`,
    );
  }

  #either(depth: number): string {
    return this.#random(4) === 0 ? this.#stream() : this.#from(depth);
  }

  #scan(from: string): string {
    return `SELECT ${this.#one("x", "x", "x + 1 AS x")}, y, ${this.#one("s", "s", "coalesce(s, 'p') AS s")} FROM ${from} r WHERE ${this.#condition("r")}`;
  }

  #condition(r: string): string {
    return this.#one(
      "true",
      "true",
      "true",
      `${r}.y > 0`,
      `${r}.x <> 1`,
      `${r}.s IS NULL`,
      `(${r}.x IS NULL OR ${r}.y < 6)`,
    );
  }

  #anyJoin(): string {
    return this.#one("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN");
  }

  #on(): string {
    const rest = this.#one(
      "",
      "",
      "AND l.y <= r.y",
      "AND l.s = r.s",
      `AND ${this.#condition("l")}`,
      `AND ${this.#condition("r")}`,
    );
    return `${this.#one("l.x = r.x", "r.s = l.s", "l.x + 1 = r.x")} ${rest}`;
  }

  #join(kind: string, depth: number): string {
    const from = `${this.#from(depth)} l ${kind} ${this.#from(this.#random(depth + 1))} r ON ${this.#on()}`;
    return `SELECT ${this.#one("l.x", "coalesce(l.x, r.x) AS x")}, r.y, l.s FROM ${from} WHERE ${this.#condition(this.#one("l", "r"))}`;
  }

  #exists(not: string, depth: number): string {
    const exists = `${not} EXISTS (SELECT 1 FROM ${this.#from(0)} r WHERE ${this.#on()})`;
    return `SELECT x, y, s FROM ${this.#from(depth)} l WHERE ${this.#condition("l")} ${this.#one("AND", "AND", "OR")} ${exists}`;
  }

  #grouped(from: string): string {
    const having = this.#one("", "", "HAVING count(*) > 1", "HAVING sum(y) > 0", "HAVING bool_or(x > 1)");
    const [x, s, terms] = this.#one([this.#whole(), "s", "s"], ["x", this.#text(), "x"], ["x", "s", "1, s"]);
    return `SELECT ${x} AS x, ${this.#decimal()} AS y, ${s} AS s FROM ${from} r GROUP BY ${terms} ${having}`;
  }

  #whole(): string {
    return this.#one(
      "count(*)",
      "count(y)",
      "count(DISTINCT s)",
      "min(x)",
      "max(x)",
      "count(*) FILTER (WHERE y > 0)",
      "percentile_disc(0.4) WITHIN GROUP (ORDER BY x DESC)",
      "((array_agg(x ORDER BY y DESC, x))[1])::int",
    );
  }

  #decimal(): string {
    const rounded = this.#one(
      "avg(y)",
      "avg(DISTINCT y)",
      "variance(y)",
      "stddev(y)",
      "var_pop(x)",
      "stddev_pop(y)",
      "(percentile_cont(0.25) WITHIN GROUP (ORDER BY y))::numeric",
    );
    return this.#one(
      "sum(y)",
      "sum(DISTINCT y)",
      "min(y)",
      "max(y)",
      `round(${rounded}, 5)`,
      `round(${rounded}, 5)`,
    );
  }

  #text(): string {
    return this.#one(
      "min(s)",
      "max(s)",
      "string_agg(s, '' ORDER BY x DESC, s)",
      "string_agg(DISTINCT s, '-')",
      "bool_and(y > 0)::text",
      "jsonb_array_length(jsonb_agg(s))::text",
    );
  }

  #order(...columns: string[]): string {
    return columns.map((it) => `${it} ${this.#one("", "DESC", "NULLS FIRST", "DESC NULLS LAST")}`).join(", ");
  }

  #ranked(rank: string, depth: number): string {
    const bound = this.#one("n <= 2", "n = 1", "n < 4", "3 >= n AND n > 1");
    return `SELECT ${this.#one("x", "n AS x")}, y, s FROM (SELECT x, y, s, ${rank} AS n FROM ${this.#either(depth)} r) q WHERE ${bound}`;
  }
}
