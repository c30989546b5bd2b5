/** The examples, on their sample data, by the command that each one's comment gives. */
import { readFileSync } from "node:fs";
import { describe, test } from "vitest";
import { PROGRAM } from "../stack/millrace.ts";
import { attempt } from "../stack/tools.ts";
import { jsonLines } from "../support/command-line.ts";

const millrace = (args, input?) => attempt(process.execPath, [PROGRAM, ...args], { input });
const printed = (...lines) => ({ code: 0, stderr: "", stdout: lines.map((line) => `${line}\n`).join("") });

function suggestedIn(file: string): string[] {
  const text = readFileSync(`examples/${file}`, "utf8").replaceAll("\\\n#", "");
  return /^# +millrace (preview .*)$/m.exec(text)[1].split(/ +/);
}

describe.concurrent("preview", () => {
  test("an order gets its first successful payment, and neither a second nor a late one", async ({
    expect,
  }) => {
    expect(await millrace(suggestedIn("paid-orders.yaml"))).toEqual(
      printed(
        '{"id":1,"customer":"c-17","payment":"p-1","amount":25.00}',
        '{"id":2,"customer":"c-23","payment":"p-4","amount":80.50}',
        '{"id":5,"customer":"c-17","payment":"p-6","amount":7.20}',
      ),
    );
  });

  test("the unpaid orders are the others", async ({ expect }) => {
    expect(await millrace(suggestedIn("unpaid-orders.yaml"))).toEqual(
      printed('{"id":3,"customer":"c-31","total":12.99}', '{"id":4,"customer":"c-42","total":310.00}'),
    );
  });

  const customers = (changes) => {
    const args = [
      "preview",
      "examples/customers.yaml",
      "--records",
      "--table",
      "--input",
      "customer_changes=-",
    ];
    return millrace(args, changes.map((it) => JSON.stringify(it)).join("\n"));
  };
  const CHANGES = jsonLines(readFileSync("examples/data/customer-changes.jsonl", "utf8"));
  const rowsIn = ({ code, stdout, stderr }) => [
    code,
    stderr,
    ...jsonLines(stdout).map(({ key, value }) => [key, value]),
  ];
  const KEPT = ["17", { id: 17, country: "DE", plan: "pro" }];

  test("the copy of the customers has no personal field, and no deleted row", async ({ expect }) => {
    expect(rowsIn(await millrace(suggestedIn("customers.yaml")))).toEqual([0, "", KEPT]);
  });

  test("it is the same where the connector writes schemas, or begins to", async ({ expect }) => {
    const struct = (fields) => ({
      type: "struct",
      optional: true,
      fields: Object.entries<object>(fields).map(([field, type]) => ({ ...type, field })),
    });
    const [id, text] = [{ type: "int32" }, { type: "string", optional: true }];
    const row = struct({ id, country: text, plan: text, email: text, phone: text });
    const schema = struct({
      before: row,
      after: row,
      source: struct({ table: text }),
      op: text,
      ts_ms: { type: "int64" },
    });
    const wrapped = CHANGES.map(({ key, value }) => ({
      key: JSON.stringify({ schema: struct({ id }), payload: JSON.parse(key) }),
      value: value && { schema, payload: value },
    }));
    for (const changes of [wrapped, [...CHANGES.slice(0, 2), ...wrapped.slice(2)]])
      expect(rowsIn(await customers(changes))).toEqual([0, "", KEPT]);
  });

  test("a truncation of the customers is reported", async ({ expect }) => {
    const { code, stderr } = await customers([...CHANGES, { value: { op: "t" } }]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("the table was truncated in its database")]);
  });

  test("revenue has neither the cancelled order nor its earlier versions", async ({ expect }) => {
    const { code, stdout, stderr } = await millrace(suggestedIn("revenue.yaml"));
    const records = stdout
      .trim()
      .split("\n")
      .sort()
      .map((line) => JSON.parse(line));
    expect([code, stderr, ...records.map(({ key, value }) => [key, value])]).toEqual([
      0,
      "",
      ['["DE"]', { country: "DE", orders: 2, revenue: 32.37, largest: 25.25 }],
      ['["FR"]', { country: "FR", orders: 1, revenue: 80.75, largest: 80.75 }],
    ]);
  });

  test.for(["meter.yaml", "metering/asd-meter.yaml"])(
    "%s sums tokens by the minute",
    async (file, { expect }) => {
      const events = JSON.parse(readFileSync("examples/data/events.json", "utf8"));
      const detected = new Set(events.map((event) => JSON.stringify(event)));
      const args = ["preview", `examples/${file}`, "--input", "detected_events=-"];
      const { stdout, stderr } = await millrace(args, [...detected].join("\n"));
      const row = (subject, model, minute, tokens) =>
        JSON.stringify({ subject, model, window_start: `2025-06-02T00:0${minute}:00.000Z`, tokens });
      expect([stderr, ...stdout.trim().split("\n").sort()]).toEqual([
        "",
        row("c-17", "large", 0, 350),
        row("c-17", "large", 1, 75),
        row("c-17", "small", 0, 30),
        row("c-23", "large", 0, 400),
      ]);
    },
  );
});

test.concurrent.for(["nexmark", "tpch"])("%s/ is valid, without a warning", async (folder, { expect }) => {
  expect(await millrace(["validate", "--strict", `examples/${folder}`])).toEqual({
    code: 0,
    stderr: "",
    stdout: expect.stringContaining("no faults"),
  });
});
