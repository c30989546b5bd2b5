import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { folderWith, inShell, jsonLines, millrace } from "../support/command-line.ts";
import { materializedTopic } from "../support/resources.ts";

const MANIFEST = readFileSync("examples/german-orders.yaml", "utf8");
const ORDERS = readFileSync("examples/data/orders.jsonl", "utf8");
const EXPECTED = `{"id":1001,"total":250.00,"customer":"c-17"}
{"id":1005,"total":1200.10,"customer":"c-42"}
{"id":228930314431312345,"total":100.01,"customer":"c-17"}
`;

function preview(manifest, input, ...flags) {
  const cwd = folderWith({ "m.yaml": manifest, "in.jsonl": input });
  return millrace(["preview", "m.yaml", "--input", "orders=in.jsonl", ...flags], { cwd });
}

const reading = (fields) =>
  JSON.stringify({
    apiVersion: "millrace.dev/v1alpha1",
    kind: "Subscription",
    metadata: { name: "s" },
    spec: { namespace: "n", source: { topic: "orders" }, ...fields },
  });

test("outputs go to standard output, and dead letters to standard error", async () => {
  const { code, stdout, stderr } = await preview(MANIFEST, ORDERS);
  expect({ code, stdout }).toEqual({ code: 0, stdout: EXPECTED });
  expect(JSON.parse(stderr)).toMatchObject({
    reason: "EvaluationFailed",
    topic: "shop.orders",
    offset: 3,
    line: 4,
    value: { id: 1004 },
  });
});

test.each([
  ["CRLF and a byte-order mark", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["carriage returns alone", (text) => text.replaceAll("\n", "\r")],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["blank lines and no last newline", (text) => `\n${text.replaceAll("\n", "\n\n").trimEnd()}`],
])("files saved with %s give the same result", async (_, save) => {
  expect((await preview(save(MANIFEST), save(ORDERS))).stdout).toBe(EXPECTED);
});

test("other kinds may share the manifest, and the input may be an array on standard input", async () => {
  const mixed = `${readFileSync("examples/shop.yaml", "utf8")}---\napiVersion: v1\nkind: Namespace\n---\n${MANIFEST}`;
  expect((await preview(mixed, ORDERS)).stdout).toBe(EXPECTED);
  const input = `[\n${ORDERS.trim().split("\n").join(",\n")}\n]`;
  expect(
    (await millrace(["preview", "examples/german-orders.yaml", "--input", "shop.orders=-"], { input }))
      .stdout,
  ).toBe(EXPECTED);
});

test("indented JSON gives the same records, and a dead letter has the line of the file", async () => {
  const indented = ORDERS.trim()
    .split("\n")
    .map((line) => `{\n  ${line.slice(1, -1)}\n}`);
  for (const [input, line] of [
    [indented.join("\n"), 10],
    [`[\n${indented.join(",\n")}\n]`, 11],
  ]) {
    const { stdout, stderr } = await preview(MANIFEST, input);
    expect({ stdout, line: JSON.parse(stderr).line }).toEqual({ stdout: EXPECTED, line });
  }
});

test("SQL may have comments, lower-case keywords and a final semicolon", async () => {
  const query =
    "-- large ones\r\nselect id, total, /* flat */ customer.id as customer\r\nfrom orders\r\nwhere country = 'DE' and total > 100; -- end\r\n";
  const manifest = JSON.stringify(materializedTopic("m", { namespace: "shop", query }));
  expect((await preview(manifest, ORDERS)).stdout).toBe(EXPECTED);
});

test("an empty input is not passed over in silence", async () => {
  expect(await preview(MANIFEST, "\n")).toEqual({
    code: 0,
    stdout: "",
    stderr: "millrace: There are no records in in.jsonl.\n",
  });
});

test("with --records, keys, times, headers and tombstones go in and out", async () => {
  const lines =
    '{"key":"a","value":{"n":1.0},"time":5,"headers":[["h","1"],["h",null]]}\n{"key":"b","value":null,"time":6,"headers":[]}\n';
  expect((await preview(reading({}), lines, "--records")).stdout).toBe(lines);
});

test.each([
  [
    "a halt",
    reading({ filter: "total > 1000", onError: "Halt" }),
    ORDERS,
    [],
    "in.jsonl, line 4: Stopped before offset 3",
  ],
  ["a bad query", reading({ filter: "total >" }), ORDERS, [], "InvalidQuery: spec.filter, line 1, column 8"],
  ["a misspelt field", reading({ filtr: "a" }), ORDERS, [], "no field spec.filtr; did you mean spec.filter?"],
  ["another source", reading({ source: { topic: "payments" } }), ORDERS, [], "--input payments=FILE"],
  ["two resources", `${MANIFEST}---\n${MANIFEST}`, ORDERS, [], "exactly one"],
  ["broken YAML", "a: [", ORDERS, [], "m.yaml:1: InvalidYaml: This is not valid YAML"],
  [
    "an array with a comma too many",
    MANIFEST,
    '[\n{"id":1},\n{"id":2},\n]',
    [],
    "in.jsonl, line 4: this is not valid JSON",
  ],
  [
    "an array after a comment",
    MANIFEST,
    '// orders\n[\n{"id":1}\n]',
    [],
    "in.jsonl, line 1: this is not valid JSON",
  ],
  ["a misspelt field of a record", reading({}), '{"vaule":1}', ["--records"], "did you mean value?"],
  ["bare values with --records", reading({}), ORDERS, ["--records"], "in.jsonl, line 1"],
])("%s ends with status 1 and the cause", async (_, manifest, input, flags, message) => {
  expect(await preview(manifest, input, ...flags)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});

test.each([
  [["worker"], {}, "--kafka-bootstrap"],
  [["worker"], { MILLRACE_KAFKA_BOOTSTRAP: "no-port" }, "Expected host:port"],
  [
    ["operator", "--kafka-bootstrap=127.0.0.1:1", "--kafka-sasl-mechanism=PLAIN"],
    {},
    "--kafka-password-file",
  ],
  [
    ["operator", "--kafka-bootstrap=127.0.0.1:1"],
    { MILLRACE_FOREIGN_TOPICS: "[{prefx: a}]" },
    "kubernetesNamespaces",
  ],
])("a bad setting is refused at start: %j %j", async (args, env, message) => {
  expect(await millrace(args, { env })).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

describe.concurrent("with state", () => {
  /** Times are in the field `t`. */
  async function run(spec, inputs: Record<string, object[]>) {
    const topics = Object.keys(inputs);
    const eventTime = Object.fromEntries(topics.map((topic) => [topic, "t"]));
    const cwd = folderWith({
      "m.json": JSON.stringify(materializedTopic("m", { namespace: "shop", eventTime, ...spec })),
      ...Object.fromEntries(
        topics.map((topic) => [topic, inputs[topic].map((it) => JSON.stringify(it)).join("\n")]),
      ),
    });
    const flags = topics.flatMap((topic) => ["--input", `${topic}=${topic}`]);
    const { code, stdout, stderr } = await millrace(["preview", "m.json", ...flags], { cwd });
    if (code !== 0) throw new Error(stderr);
    return { rows: jsonLines(stdout), dead: jsonLines(stderr) };
  }

  const orders = [
    { id: 1, t: 0 },
    { id: 2, t: 1000 },
    { id: 3, t: 2000 },
  ];
  const payments = [
    { order: 1, n: "second", t: 3000 },
    { order: 1, n: "first", t: 2000 },
    { order: 2, n: "on the bound", t: 6000 },
    { order: 3, n: "too long after", t: 7001 },
  ];

  test.for([
    ["JOIN", "All", ["1 first", "1 second", "2 on the bound"]],
    ["JOIN", "First", ["1 first", "2 on the bound"]],
    ["LEFT JOIN", "All", ["1 first", "1 second", "2 on the bound", "3 null"]],
    ["LEFT JOIN", "First", ["1 first", "2 on the bound", "3 null"]],
  ])("%s with match: %s", async ([join, match, expected], { expect }) => {
    const query = `SELECT o.id, p.n FROM orders o ${join} payments p ON p."order" = o.id`;
    const { rows, dead } = await run({ query, join: { after: "5s", match } }, { orders, payments });
    expect({ rows: rows.map(({ id, n }) => `${id} ${n}`).sort(), dead }).toEqual({
      rows: expected,
      dead: [],
    });
  });

  const hopping = (emit) => ({
    query:
      "SELECT window_start AS start, who, count(*) AS n, sum(x) AS x FROM clicks GROUP BY who HAVING count(*) > 1",
    window: { size: "10s", advance: "5s", emit },
  });
  const clicks = [
    { who: "a", x: 0.1, t: 11_000 },
    { who: "b", x: 1, t: 12_000 },
    { who: "a", x: 0.2, t: 16_000 },
    { who: "a", x: 0.4, t: 19_000 },
  ];
  const windows = [
    { start: "1970-01-01T00:00:10.000Z", who: "a", n: 3, x: 0.7 },
    { start: "1970-01-01T00:00:15.000Z", who: "a", n: 2, x: 0.6 },
  ];

  test("a hopping window with HAVING gives one row a window under Final", async ({ expect }) => {
    expect(await run(hopping("Final"), { clicks })).toEqual({ rows: windows, dead: [] });
  });

  test("under Updates no row fails HAVING, and the last of each window is the final one", async ({
    expect,
  }) => {
    const { rows, dead } = await run(hopping("Updates"), { clicks });
    const latest = new Map(rows.map((row) => [`${row.who} ${row.start}`, row]));
    expect({ rows: [...latest.values()], dead }).toEqual({ rows: windows, dead: [] });
    expect(rows.filter(({ n }) => n < 2)).toEqual([]);
  });

  test("deduplication keeps the first, and one that comes after the time is up", async ({ expect }) => {
    const events = [
      { id: "a", t: 0 },
      { id: "b", t: 1 },
      { id: "a", t: 30_000 },
      { id: "a", t: 200_000 },
    ];
    const spec = { query: "SELECT * FROM clicks", deduplicate: { by: ["id"], within: "1m" } };
    expect(await run(spec, { clicks: events })).toEqual({ rows: events.toSpliced(2, 1), dead: [] });
  });

  test("a late record, and one without its time, are dead letters and count nowhere", async ({ expect }) => {
    const spec = {
      query: "SELECT count(*) AS n FROM clicks",
      window: { size: "10s", emit: "Final" },
      grace: "1s",
    };
    const { rows, dead } = await run(spec, {
      clicks: [{ t: 1000 }, { t: 60_000 }, { t: 2000 }, { at: 61_000 }],
    });
    expect(rows).toEqual([{ n: 1 }, { n: 1 }]);
    expect(dead).toMatchObject([
      { reason: "Late", line: 3, value: { t: 2000 } },
      { reason: "InvalidEventTime", line: 4, value: { at: 61_000 } },
    ]);
  });
});

describe("a long preview", () => {
  const many = `${'{"id":1,"country":"DE","total":200,"customer":{"id":null}}\n'.repeat(200_000)}{"country":"DE","total":"\u009b2J"}\n`;
  const args = ["preview", "m.yaml", "--input", "orders=in.jsonl"];
  const long = (script) =>
    inShell(script, args, {
      cwd: folderWith({ "m.yaml": MANIFEST, "in.jsonl": many }),
      env: { TERM: "xterm" },
    });

  test("shows its progress on a terminal, and erases it before a dead letter", async () => {
    // script(1) gives the command a terminal. Its arguments differ between Linux and BSD.
    const { code, stdout } = await long(`
      printf '%q ' exec "$@" >run; echo '>out' >>run
      if [ "$(uname)" = Linux ]; then script -qec 'bash run' /dev/null; else script -q /dev/null bash run; fi`);
    const drawn = stdout.split("\r\x1b[K");
    expect(code).toBe(0);
    expect(drawn[1]).toMatch(/^Read \d+% of the input, [\d,]+ records$/);
    expect(JSON.parse(drawn.find((it) => it.startsWith("{")))).toMatchObject({ line: 200_001 });
    expect(stdout).not.toContain("\u009b");
  });

  test("writes only dead letters to a pipe", async () => {
    const { stdout, stderr } = await long('"$@" | wc -l');
    expect([Number(stdout), jsonLines(stderr).length]).toEqual([200_000, 1]);
  });

  test("ends quietly when its reader has had enough", async () => {
    expect(await long('"$@" | head -1')).toEqual({
      code: 0,
      stdout: '{"id":1,"total":200,"customer":null}\n',
      stderr: "",
    });
  });
});
