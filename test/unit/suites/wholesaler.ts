/** Small tables in TPC-H's shape that keep changing. Their values crowd around what the queries ask for. */
import { pick, type Random } from "../../support/random.ts";
import type { Change } from "./examples.ts";

export const SCHEMA = `
  CREATE TABLE region (r_regionkey int, r_name text);
  CREATE TABLE nation (n_nationkey int, n_name text, n_regionkey int);
  CREATE TABLE supplier (s_suppkey int, s_nationkey int);
  CREATE TABLE customer (
    c_custkey int, c_name text, c_address text, c_nationkey int, c_phone text, c_acctbal numeric,
    c_mktsegment text, c_comment text);
  CREATE TABLE part (p_partkey int, p_type text);
  CREATE TABLE orders (o_orderkey int, o_custkey int, o_orderdate date, o_orderpriority text, o_shippriority int);
  CREATE TABLE lineitem (
    l_orderkey int, l_linenumber int, l_partkey int, l_suppkey int, l_quantity numeric, l_extendedprice numeric,
    l_discount numeric, l_tax numeric, l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date,
    l_receiptdate date, l_shipmode text);`;

/** How many keys each table may have. */
const KEYS = { region: 2, nation: 4, supplier: 10, customer: 50, part: 12, orders: 140, lineitem: 420 };
const LINES = KEYS.lineitem / KEYS.orders;
const DAY_MS = 86_400_000;

const ORDER_DAYS = ["1993-10-01", "1993-11-15", "1993-12-01", "1994-01-01", "1994-12-31", "1995-03-15"];
const SHIP_DAYS = [
  "1994-01-01",
  "1994-06-15",
  "1994-12-28",
  "1995-03-15",
  "1995-09-01",
  "1995-09-30",
  "1998-09-02",
];

const after = (day: string, days: number): string =>
  new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);

function rowMakers(random: Random) {
  const oneOf = (...values) => pick(random, values);
  const nation = () => oneOf(0, random(KEYS.nation));
  const near = (days) => after(pick(random, days), random(3) - 1);
  return {
    region: (id) => ({ r_regionkey: id, r_name: id === 0 ? "ASIA" : oneOf("ASIA", "EUROPE", "AFRICA") }),
    nation: (id) => ({
      n_nationkey: id,
      n_name: `Nation ${id}${oneOf("", " renamed")}`,
      n_regionkey: id < 2 ? 0 : random(KEYS.region),
    }),
    supplier: (id) => ({ s_suppkey: id, s_nationkey: nation() }),
    customer: (id) => ({
      c_custkey: id,
      c_name: `Customer ${id}`,
      c_address: `${random(100)} Mill Lane`,
      c_nationkey: nation(),
      c_phone: `555-01${10 + random(90)}`,
      c_acctbal: (random(1_000_000) - 100_000) / 100,
      c_mktsegment: oneOf("BUILDING", "MACHINERY"),
      c_comment: oneOf("pays late", "prefers mail"),
    }),
    part: (id) => ({
      p_partkey: id,
      p_type: oneOf("PROMO PLATED TIN", "SMALL PROMO", "LARGE BRUSHED STEEL"),
    }),
    orders: (id) => ({
      o_orderkey: id,
      o_custkey: random(KEYS.customer),
      o_orderdate: near(ORDER_DAYS),
      o_orderpriority: oneOf("1-URGENT", "2-HIGH", "3-MEDIUM", "5-LOW"),
      o_shippriority: random(2),
    }),
    lineitem: (id, shipped = near(SHIP_DAYS)) => ({
      l_orderkey: Math.floor(id / LINES),
      l_linenumber: id % LINES,
      l_partkey: random(KEYS.part),
      l_suppkey: random(KEYS.supplier),
      l_quantity: 15 + random(15),
      l_extendedprice: (100 + random(9_000_000)) / 100,
      l_discount: (3 + random(7)) / 100,
      l_tax: random(9) / 100,
      l_returnflag: oneOf("R", "R", "A", "N"),
      l_linestatus: oneOf("O", "F"),
      l_shipdate: shipped,
      l_commitdate: after(shipped, random(5) - 1),
      l_receiptdate: after(shipped, 1 + random(6)),
      l_shipmode: oneOf("MAIL", "SHIP", "RAIL"),
    }),
  };
}

export type Round = Record<string, { changes: Change[]; rows: object[] }>;

/**
 * By table, each round's records and the rows that stand after it. The first round fills the tables. The others insert,
 * update and delete in all of them, without regard for foreign keys.
 */
export function wholesaler(random: Random, rounds: number): Round[] {
  const makers = rowMakers(random);
  const tables = Object.entries(KEYS).map(([name, keys]) => ({ name, keys, rows: new Map() }));
  let time = 0;

  const change = ({ name, keys, rows }, id = random(keys)): Change => {
    // Without the first region and nation, Q5 could have no row to compare.
    const isDelete = rows.has(id) && id > 0 && random(4) === 0;
    if (isDelete) rows.delete(id);
    else rows.set(id, makers[name](id));
    return { key: String(id), row: rows.get(id) ?? null, time: ++time };
  };

  return Array.from({ length: rounds }, (_, round) =>
    Object.fromEntries(
      tables.map((table) => {
        const changes =
          round === 0
            ? Array.from({ length: Math.ceil(table.keys * 0.9) }, (_, id) => change(table, id))
            : Array.from({ length: Math.ceil(table.keys / 5) }, () => change(table));
        return [table.name, { changes, rows: [...table.rows.values()] }];
      }),
    ),
  );
}
