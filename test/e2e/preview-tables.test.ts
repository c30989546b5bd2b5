/** Tables through `preview` and `validate`. */
import { describe, test } from "vitest";
import { folderWith, jsonLines, millrace } from "../support/command-line.ts";
import { materializedTopic, namespace } from "../support/resources.ts";

const view = (name, query, more = {}) =>
  JSON.stringify(materializedTopic(name, { namespace: "shop", query, ...more }));
const shop = (...topics) => JSON.stringify(namespace("shop", { ingest: { enabled: false }, topics }));
const records = (...rows) =>
  rows.map(([key, value, time]) => `${JSON.stringify({ key, value, time })}\n`).join("");

const JOIN = "SELECT o.total, c.country FROM orders o JOIN customers c ON c._key = o.customer";
const FILES = {
  "shop.yaml": shop({ name: "orders", table: true }, { name: "customers", table: true }),
  "joined.yaml": view("joined", JOIN),
  "orders.jsonl": records(
    ["1", { customer: "a", total: 10 }, 1],
    ["2", { customer: "a", total: 20 }, 2],
    ["1", { customer: "b", total: 11 }, 6],
    ["3", { customer: "b", total: 30 }, 7],
    ["2", null, 8],
  ),
  "customers.jsonl": records(
    ["a", { country: "DE" }, 0],
    ["b", { country: "FR" }, 0],
    ["b", { country: "IT" }, 7],
  ),
};
const INPUTS = ["--input", "orders=orders.jsonl", "--input", "customers=customers.jsonl"];
const run = (files, ...args) => millrace(args, { cwd: folderWith({ ...FILES, ...files }) });
const valuesIn = ({ stdout }) =>
  jsonLines(stdout)
    .map(({ value }) => Object.values(value).join(" "))
    .sort();

describe.concurrent("preview", () => {
  test("a reader of a derived table follows it", async ({ expect }) => {
    const files = { "sums.yaml": view("sums", "SELECT country, sum(total) FROM joined GROUP BY 1") };
    const args = ["preview", ".", "--records", "--table", ...INPUTS, "--resource"];
    expect(valuesIn(await run(files, ...args, "joined"))).toEqual(["11 IT", "30 IT"]);
    expect(valuesIn(await run(files, ...args, "sums"))).toEqual(["IT 41"]);
  });

  test.for([
    ["Latest", ["10 DE", "11 IT", "20 DE", "30 IT"]],
    ["AsOf", ["10 DE", "11 FR", "20 DE", "30 IT"]],
  ])("a stream meets a table's %s version", async ([table, rows], { expect }) => {
    const files = { "joined.yaml": view("joined", JOIN, { read: { o: "Stream" }, join: { table } }) };
    expect(valuesIn(await run(files, "preview", ".", "--records", ...INPUTS))).toEqual(rows);
  });

  test("a table's input without keys says to give them", async ({ expect }) => {
    const { code, stdout, stderr } = await run({}, "preview", ".", ...INPUTS);
    expect([code, stdout, stderr]).toEqual([1, "", expect.stringContaining("--records")]);
  });
});

describe.concurrent("validate", () => {
  const reasonsIn = async (files, ...args) => {
    const { faults, warnings } = JSON.parse((await run(files, "validate", "-o", "json", ...args)).stdout);
    return [...faults, ...warnings].map(({ reason }) => reason);
  };

  test("a join without bounds needs a table, which --partial takes on trust", async ({ expect }) => {
    expect(await reasonsIn({}, ".")).toEqual([]);
    const streams = { "shop.yaml": shop({ name: "orders" }, { name: "customers" }) };
    expect(await reasonsIn(streams, ".")).toEqual(["InvalidConfig"]);
    expect(await reasonsIn(streams, "joined.yaml", "--partial")).toEqual([]);
  });

  test("what no reading of the topics allows is a fault under --partial too", async ({ expect }) => {
    const files = { "joined.yaml": view("joined", `${JOIN} WHERE o.total > random()`) };
    expect(await reasonsIn(files, "joined.yaml", "--partial")).toEqual(["InvalidQuery"]);
  });

  test("a sum over a compacted stream is a warning", async ({ expect }) => {
    const files = {
      "shop.yaml": shop({ name: "orders", config: { "cleanup.policy": "compact" } }),
      "joined.yaml": view("joined", "SELECT sum(total) FROM orders"),
    };
    expect(await reasonsIn(files, ".")).toEqual(["CompactedSource"]);
  });
});
