/** `preview` as a query's unit test: several resources, the rows that stand, and the rows that are expected. */
import { readFileSync } from "node:fs";
import { describe, test } from "vitest";
import { folderWith, jsonLines, millrace } from "../support/command-line.ts";
import { materializedTopic, namespace } from "../support/resources.ts";

const view = (name, query, more = {}) =>
  JSON.stringify(materializedTopic(name, { namespace: "shop", query, ...more }));
const lines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const FILES = {
  "large.yaml": view("large", "SELECT * FROM orders WHERE total > 100"),
  "revenue.yaml": view("revenue", "SELECT country, sum(total) AS total FROM large GROUP BY country", {
    window: { size: "1h", emit: "Updates" },
    eventTime: { large: "at" },
  }),
  "ids.yaml": view("ids", "SELECT country FROM large"),
  "orders.jsonl": lines(
    ...[
      ["DE", 200],
      ["DE", 5],
      ["FR", 300],
      ["DE", 400],
    ].map(([country, total]) => ({ country, total, at: "2026-01-01T00:00:00Z" })),
  ),
};
const ORDERS = ["--input", "orders=orders.jsonl"];
const preview = (files, ...args) =>
  millrace(["preview", ".", ...args], { cwd: folderWith({ ...FILES, ...files }) });
const totals = ({ stdout }) =>
  jsonLines(stdout)
    .map(({ country, total }) => `${country} ${total}`)
    .sort();
/** The flags that a message says to write, with a file for FILE. */
const advised = ({ stderr }, file) => /--input \w+=FILE/.exec(stderr)[0].replace("FILE", file).split(" ");

describe.concurrent("a chain", () => {
  test("runs up to the chosen resource, and --table keeps each key's last row", async ({ expect }) => {
    expect(totals(await preview({}, "--resource", "revenue", "--table", ...ORDERS))).toEqual([
      "DE 600",
      "FR 300",
    ]);
    expect(totals(await preview({}, "--resource", "large", ...ORDERS))).toEqual([
      "DE 200",
      "DE 400",
      "FR 300",
    ]);
  });

  test("an input for a derived topic stands in for its resource", async ({ expect }) => {
    const result = await preview({}, "--resource", "revenue", "--table", "--input", "large=orders.jsonl");
    expect(totals(result)).toEqual(["DE 605", "FR 300"]);
  });

  test("a tombstone takes its row out of the table", async ({ expect }) => {
    const files = {
      "copy.yaml": view("copy", "SELECT * FROM orders", { tombstones: "Forward" }),
      "orders.jsonl": lines(
        { key: "a", value: { n: 1 } },
        { key: "b", value: { n: 2 } },
        { key: "a", value: null },
      ),
    };
    const { stdout } = await preview(files, "--resource", "copy", "--table", "--records", ...ORDERS);
    expect(jsonLines(stdout)).toMatchObject([{ key: "b", value: { n: 2 } }]);
  });

  test("a Namespace's detected_events is part of it", async ({ expect }) => {
    const event = (id) => ({
      specversion: "1.0",
      id,
      source: "s",
      type: "t",
      subject: "a",
      time: "2026-01-01T00:00:00Z",
    });
    const files = {
      "shop.yaml": JSON.stringify(namespace("shop", {})),
      "seen.yaml": view("seen", "SELECT id FROM detected_events"),
      "events.jsonl": lines(event("1"), event("2"), event("1")),
    };
    const { stdout } = await preview(files, "--resource", "seen", "--input", "events=events.jsonl");
    expect(jsonLines(stdout)).toEqual([{ id: "1" }, { id: "2" }]);
  });

  test("a dead letter and a warning name the resource that they come from", async ({ expect }) => {
    const files = {
      "ids.yaml": view("ids", "SELECT contry FROM large"),
      "orders.jsonl": `${FILES["orders.jsonl"].repeat(400)}{"total":"x"}`,
    };
    const { code, stderr } = await preview(files, "--resource", "ids", ...ORDERS);
    const [letter, warning] = stderr.split("\n");
    expect([code, JSON.parse(letter)]).toMatchObject([
      0,
      { resource: "MaterializedTopic large", line: 1601 },
    ]);
    expect(JSON.parse(warning)).toEqual({
      warning: "FieldNeverSeen",
      resource: "MaterializedTopic ids",
      message: expect.stringMatching(/did you mean country\?$/),
    });
  });

  test("what each refusal says to write, works", async ({ expect }) => {
    const [, name] = /--resource with (\w+)/.exec((await preview({}, ...ORDERS)).stderr);
    const [, guess] = /did you mean (\w+)\?/.exec(
      (await preview({}, "--resource", "revenu", ...ORDERS)).stderr,
    );
    for (const resource of [name, guess])
      expect((await preview({}, "--resource", resource, ...ORDERS)).code).toBe(0);

    const twice = { "again.yaml": view("again", "SELECT * FROM orders", { topic: { name: "large" } }) };
    const loop = { "large.yaml": view("large", "SELECT * FROM ids") };
    for (const [files, cause] of [
      [{}, "reads shop.orders and nothing else"],
      [twice, "Two resources fill"],
      [loop, "filled from itself"],
    ]) {
      const refused = await preview(files, "--resource", "ids");
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
      expect(await preview(files, "--resource", "ids", ...advised(refused, "orders.jsonl"))).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("FR"),
      });
    }
  });
});

describe.concurrent("--expect", () => {
  const expecting = (text, ...flags) =>
    preview({ "want.txt": text }, "--resource", "ids", "--expect", "want.txt", ...ORDERS, ...flags);
  const [DE, FR] = [{ country: "DE" }, { country: "FR" }];

  test("takes the rows in any order, and saved in any way", async ({ expect }) => {
    for (const text of [
      lines(FR, DE, DE),
      `\uFEFF${JSON.stringify([DE, DE, FR], null, 2).replaceAll("\n", "\r\n")}`,
    ])
      expect(await expecting(text)).toEqual({ code: 0, stdout: "3 rows, as expected.\n", stderr: "" });
  });

  test("shows what is missing and what is unexpected, and counts repeats", async ({ expect }) => {
    expect(await expecting(lines(DE, FR, FR))).toMatchObject({
      code: 1,
      stdout: '- {"country":"FR"}\n+ {"country":"DE"}\nExpected 3 rows: 1 missing (-), 1 unexpected (+).\n',
    });
    expect(await expecting("")).toMatchObject({ code: 1, stdout: expect.stringContaining("3 unexpected") });
  });

  test("compares numbers by their exact value", async ({ expect }) => {
    const codeOf = async (want) => {
      const files = { "orders.jsonl": '{"total":228930314431312345.0,"a":1}', "want.txt": want };
      return (await preview(files, "--resource", "large", "--expect", "want.txt", ...ORDERS)).code;
    };
    expect(await codeOf('{"a":1.00,"total":228930314431312345}')).toBe(0);
    expect(await codeOf('{"a":1,"total":228930314431312346}')).toBe(1);
  });

  test("with --records, compares the members that the file gives", async ({ expect }) => {
    const codeOf = async (want) => {
      const files = {
        "orders.jsonl": lines({ key: "k", time: 5, value: { total: 200 } }),
        "want.txt": lines(want),
      };
      return (await preview(files, "--resource", "large", "--records", "--expect", "want.txt", ...ORDERS))
        .code;
    };
    const value = { total: 200 };
    expect(await Promise.all([{ value }, { key: "k", value }, { key: "other", value }].map(codeOf))).toEqual([
      0, 0, 1,
    ]);
  });

  test("names the line that is not JSON", async ({ expect }) => {
    expect(await expecting(`${lines(DE)}{country: FR}\n`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("want.txt, line 2"),
    });
  });

  test("the manual's example passes", async ({ expect }) => {
    const [, command, shown] = /^\$ (millrace .*--expect.*) 2>dead.jsonl\n(.*\n)/m.exec(
      readFileSync("docs/cli.md", "utf8"),
    );
    expect(await millrace(command.split(" ").slice(1))).toMatchObject({ code: 0, stdout: shown });
  });
});
