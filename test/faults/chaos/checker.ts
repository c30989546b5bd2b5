/** Reads the topics with librdkafka, and holds the outputs against PostgreSQL's answer over the inputs. */
import { PGlite } from "@electric-sql/pglite";
import { untilTransactionsEnd } from "../../support/drain.ts";
import type { Consumed } from "../../support/kafka-clients.ts";
import type { Manifest } from "../../support/resources.ts";
import type { World } from "../../support/world.ts";
import { SUBJECTS } from "./subjects.ts";

const COLUMNS = {
  orders: "id bigint, who text, total numeric, at bigint",
  payments: "id bigint, order_id bigint, amount bigint, at bigint",
};

/** The same text for the same row, however its numbers and NULLs are written. */
const normal = (row: object): string =>
  JSON.stringify(Object.entries(row).flatMap(([name, value]) => (value === null ? [] : [name, value])));

export class Checker {
  readonly expected: Record<string, string[]> = {};
  /** Where each order stands in its topic. The load's producer may have written one twice. */
  places: Map<number, Consumed[]>;
  readonly #world: World;
  readonly #postgres = new PGlite();

  constructor(world: World) {
    this.#world = world;
  }

  /** PostgreSQL blocks this process as it starts, and with it the proxy. */
  get ready(): Promise<void> {
    return this.#postgres.waitReady;
  }

  /** Call once the inputs have ended. */
  async computeAnswers(manifests: Record<string, Manifest>): Promise<void> {
    const postgres = this.#postgres;
    for (const [table, columns] of Object.entries(COLUMNS)) {
      const [kafka, topic] = [this.#world.kafka, this.#world.topic("shop", table)];
      await untilTransactionsEnd(kafka, topic);
      const records = await kafka.consume(topic);
      const rows = records.map((it) => ({
        ...JSON.parse(it.value),
        partition: it.partition,
        place: it.offset,
        key: it.key,
        stamp: it.time,
      }));
      if (table === "orders") this.places = Map.groupBy(records, (_, index) => rows[index].id);
      await postgres.exec(
        `CREATE TABLE ${table} (${columns}, partition int, place bigint, key text, stamp bigint)`,
      );
      await postgres.query(
        `INSERT INTO ${table} SELECT * FROM json_populate_recordset(null::${table}, $1::text::json)`,
        [JSON.stringify(rows)],
      );
    }
    await postgres.exec("ANALYZE");
    for (const [name, { batch }] of Object.entries(SUBJECTS)) {
      const query = typeof batch === "string" ? batch : batch(manifests[name].spec);
      const { rows } = await postgres.query<{ row: object }>(
        `SELECT row_to_json(it) AS row FROM (${query}) it`,
      );
      this.expected[name] = rows.map(({ row }) => normal(row));
    }
    await postgres.close();
  }

  /** A few examples of each thing that is wrong with an output. */
  async faultsIn(name: string) {
    const { updates, ordered } = SUBJECTS[name];
    const all = await this.#world.kafka.consume(this.#world.topic("shop", name));
    const records = updates
      ? [...new Map(all.map((it) => [it.key, it])).values()].filter(({ value }) => value !== null)
      : all;
    return {
      ...this.differences(
        name,
        records.map(({ value }) => value),
      ),
      reordered: ordered ? this.#reordered(records).slice(0, 5) : [],
    };
  }

  /** `unexpected` is a repeat, or comes of a write that was aborted or never replicated. */
  differences(name: string, values: string[]) {
    const owed = new Map<string, number>();
    for (const row of this.expected[name]) owed.set(row, (owed.get(row) ?? 0) + 1);
    const unexpected = values
      .map((value) => normal(JSON.parse(value)))
      .filter((row) => owed.set(row, (owed.get(row) ?? 0) - 1).get(row) < 0);
    const lost = [...owed].filter(([, count]) => count > 0).map(([row]) => row);
    return { lost: lost.slice(0, 5), unexpected: unexpected.slice(0, 5) };
  }

  #reordered(records: Consumed[]): string[] {
    const last = new Map<string, number>();
    return records.flatMap(({ partition, value }) => {
      const { id } = JSON.parse(value);
      const origins = this.places.get(id);
      if (id === undefined || origins === undefined) return [];
      const path = `${origins[0].partition} to ${partition}`;
      const origin = origins.find(({ offset }) => offset > (last.get(path) ?? -1));
      last.set(path, (origin ?? origins[0]).offset);
      return origin ? [] : [value];
    });
  }
}
