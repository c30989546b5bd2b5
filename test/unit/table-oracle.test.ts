/** Random queries over changing tables, under random orders of events, against PostgreSQL at each quiet point. */
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pick, seededRandom } from "../support/random.ts";
import { Simulation } from "../support/simulation.ts";
import { answerOf, expectNetChanges, normalized, tableOf } from "../support/tables.ts";
import { FORMATS } from "./tables/formats.ts";
import { Grammar, STREAM, TABLES } from "./tables/grammar.ts";

const QUERIES = Number(process.env.TABLE_QUERIES ?? 300);
const FIRST_SEED = Number(process.env.TABLE_SEED ?? 1);
const QUIET_POINTS = 3;
const KEYS = 7;

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  for (const name of [...TABLES, STREAM])
    await postgres.exec(
      `CREATE TABLE ${name} (_key text, x int, y numeric, s text COLLATE "C", l jsonb, t bigint)`,
    );
});

afterAll(() => postgres.close());

/** The topics, and the rows that they come to. */
class Sources {
  readonly rows = new Map([...TABLES, STREAM].map((name) => [name, new Map()]));
  readonly #random;
  readonly #simulation;
  readonly #formats = new Map();
  #clock = 1000;

  /** With `isMixed`, each topic has a format of its own. */
  constructor(random, simulation: Simulation, isMixed: boolean) {
    this.#random = random;
    this.#simulation = simulation;
    for (const name of this.rows.keys()) {
      simulation.addTopic(name, Array(1 + random(3)).fill([]), true, name === STREAM ? "stream" : "table");
      if (isMixed) this.#formats.set(name, pick(random, FORMATS));
      simulation.formats.set(name, this.#formats.get(name)?.formats);
    }
  }

  change(): void {
    const random = this.#random;
    const maybe = (...values) => (random(7) === 0 ? null : pick(random, values));
    for (const [name, rows] of this.rows) {
      const changes = Array.from({ length: random(16) }, () => {
        const key = name === STREAM ? `k${this.#clock++}` : `k${random(KEYS)}`;
        if (name !== STREAM && random(4) === 0) return [key, null];
        if (rows.has(key) && random(8) === 0) return [key, rows.get(key)];
        const [x, y, s] = [
          maybe(0, 1, 2, 3),
          maybe("0.1", "0.25", "5", "-7", "10.50"),
          maybe('"p"', '"q"', '"é"'),
        ];
        return [key, `{"x":${x},"y":${y},"s":${s},"l":[${[3, 1, 1].slice(random(4))}],"t":${random(100)}}`];
      });
      this.#send(name, changes);
    }
  }

  deleteAll(): void {
    for (const name of TABLES)
      this.#send(
        name,
        [...this.rows.get(name).keys()].map((key) => [key, null]),
      );
  }

  #send(name, changes): void {
    const partitions = this.#simulation.topics.get(name).map(() => []);
    for (const [key, value] of changes) {
      if (value === null) this.rows.get(name).delete(key);
      else this.rows.get(name).set(key, value);
      const record = { key, value, time: this.#clock++ };
      partitions[Number(key.slice(1)) % partitions.length].push(
        this.#formats.get(name)?.encode(record) ?? record,
      );
    }
    this.#simulation.append(name, partitions, this.#random(2) === 0);
  }

  /** Puts those that the query names into PostgreSQL. */
  async load(query: string): Promise<void> {
    const named = [...this.rows].filter(([name]) => new RegExp(`\\b${name}\\b`).test(query));
    const statements = named.map(([name, rows]) => {
      const json = Array.from(rows, ([key, value]) => `{"_key":"${key}",${value.slice(1)}`);
      return `DELETE FROM ${name}; INSERT INTO ${name} SELECT * FROM jsonb_populate_recordset(NULL::${name}, '[${json}]');`;
    });
    await postgres.exec(statements.join(""));
  }
}

/** The resources, of which the last is `out`, and what PostgreSQL must answer for it. */
function randomCase(random, grammar: Grammar) {
  const query = grammar.query(pick(random, [1, 1, 2, 2, 3]));
  const form = pick(random, ["plain", "plain", "plain", "plain", "plain", "chain", "key", "window"]);
  if (form !== "plain") grammar.shapes.add(form);
  if (form === "chain") {
    const over = (from) => `SELECT s, count(*) AS n, sum(y) AS total, max(x) AS x FROM ${from} GROUP BY s`;
    return { specs: { first: { query }, out: { query: over("first") } }, batch: over(`(${query}) q`) };
  }
  if (form === "key") {
    const spec = { query: `SELECT x, coalesce(s, '') AS s FROM (${query}) q WHERE x IS NOT NULL`, key: "x" };
    const batch = `SELECT DISTINCT ON (x) * FROM (${spec.query}) q ORDER BY x, convert_to(s || '"', 'UTF8') DESC`;
    return { specs: { out: spec }, batch };
  }
  if (form === "plain") return { specs: { out: { query } }, batch: query };
  grammar.shapes.clear();
  grammar.shapes.add(form);
  const advance = pick(random, [10, 30]);
  const rest = "s, count(*) AS n, sum(y)::text AS total, min(y) AS least FROM a";
  const spec = {
    query: `SELECT (extract(epoch FROM window_start) * 1000)::int AS w, ${rest} GROUP BY s`,
    window: { size: "30ms", advance: `${advance}ms` },
    eventTime: { a: "t" },
  };
  const batch = `SELECT w, ${rest}, generate_series(-30, 100, ${advance}) w WHERE t >= w AND t < w + 30 GROUP BY w, s`;
  return { specs: { out: spec }, batch };
}

test(
  "a table's topic is PostgreSQL's answer whenever it is quiet",
  { timeout: 60_000 + QUERIES * 1000 },
  async () => {
    /** By shape: the queries, and those of them that had rows at some point. */
    const compared = new Map<string, [all: number, withRows: number]>();
    for (let seed = FIRST_SEED; seed < FIRST_SEED + QUERIES; seed++) {
      const random = seededRandom(seed);
      const simulation = new Simulation(
        seed,
        seed % 10 === 0 ? mkdtempSync(join(tmpdir(), "millrace-tables-")) : undefined,
      );
      const [sources, grammar] = [new Sources(random, simulation, seed % 3 === 0), new Grammar(random)];
      const { specs, batch } = randomCase(random, grammar);
      if (seed % 3 === 0) grammar.shapes.add("over other formats");
      let hadRows = false;
      // PGlite has no background process to clear deleted rows away.
      if (seed % 25 === 0) await postgres.exec(`TRUNCATE ${[...TABLES, STREAM]}`);
      try {
        for (const [name, spec] of Object.entries(specs)) simulation.addPipeline(name, spec);
        for (let point = 0; point <= QUIET_POINTS; point++) {
          if (point < QUIET_POINTS) sources.change();
          else sources.deleteAll();
          simulation.settle();
          await sources.load(batch);
          const expected = await answerOf(postgres, batch);
          expect(normalized(tableOf(simulation.recordsOf("out")).values())).toEqual(expected);
          hadRows ||= expected.length > 0;
        }
        expect(simulation.deadLetters).toEqual([]);
        expectNetChanges(simulation.recordsOf("out"));
        // An aggregate alone has a row even now, and a stream's rows stay.
        const keepsRows = grammar.shapes.has("aggregate alone") || /\be\b/.test(batch);
        if (!keepsRows) expect(simulation.leftovers).toEqual([]);
      } catch (error) {
        error.message = `Seed ${seed}, ${JSON.stringify(specs)}: ${error.message}`;
        throw error;
      } finally {
        await simulation.close();
      }
      for (const shape of grammar.shapes) {
        const [all, withRows] = compared.get(shape) ?? [0, 0];
        compared.set(shape, [all + 1, withRows + Number(hadRows)]);
      }
    }
    const lines = [...compared]
      .sort()
      .map(([shape, [all, withRows]]) => `${shape}: ${all}, ${withRows} with rows`);
    console.log(`Compared ${QUERIES} queries at ${QUIET_POINTS + 1} points each.\n${lines.join("\n")}`);
    expect(compared.size).toBe(28);
    for (const [shape, [all, withRows]] of compared) expect(withRows, shape).toBeGreaterThan(all / 2);
  },
);
