import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { PROGRAM } from "../stack/millrace.ts";
import { attempt } from "../stack/tools.ts";

const MANIFEST = readFileSync("examples/german-orders.yaml", "utf8");
const ORDERS = readFileSync("examples/data/orders.jsonl", "utf8");
const EXPECTED = `{"id":1001,"total":250.00,"customer":"c-17"}
{"id":1005,"total":1200.10,"customer":"c-42"}
{"id":228930314431312345,"total":100.01,"customer":"c-17"}
`;

const millrace = (args, options?) => attempt(process.execPath, [PROGRAM, ...args], options);

function preview(manifest, input, ...flags) {
  const cwd = mkdtempSync(join(inject("shared").folder, "preview-"));
  writeFileSync(join(cwd, "m.yaml"), manifest);
  writeFileSync(join(cwd, "in.jsonl"), input);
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
  ["a misspelt field", reading({ filtr: "a" }), ORDERS, [], "there is no field spec.filtr"],
  ["another source", reading({ source: { topic: "payments" } }), ORDERS, [], "--input payments=FILE"],
  ["two resources", `${MANIFEST}---\n${MANIFEST}`, ORDERS, [], "exactly one"],
  ["broken YAML", "a: [", ORDERS, [], "m.yaml is not valid YAML"],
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
