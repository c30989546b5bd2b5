/** The examples, on their sample data, by the command that each one's comment gives. */
import { readFileSync } from "node:fs";
import { describe, test } from "vitest";
import { PROGRAM } from "../stack/millrace.ts";
import { attempt } from "../stack/tools.ts";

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

  test("the copy of the customers has no personal field", async ({ expect }) => {
    expect(await millrace(suggestedIn("customers.yaml"))).toEqual(
      printed(
        '{"id":17,"country":"DE","plan":"free"}',
        '{"id":23,"country":"FR","plan":"free"}',
        '{"id":17,"country":"DE","plan":"pro"}',
        "null",
      ),
    );
  });

  test("a delete is one tombstone under the row's key, and Debezium's own and a truncation add nothing", async ({
    expect,
  }) => {
    const changes = readFileSync("examples/data/customer-changes.jsonl", "utf8").trim().split("\n");
    const input = [...changes, "null", '{"op":"t"}'].map((value) => `{"key":"{}","value":${value}}\n`);
    const args = ["preview", "examples/customers.yaml", "--records", "--input", "customer_changes=-"];
    const { stdout, stderr } = await millrace(args, input.join(""));
    const records = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect([stderr, ...records.map(({ key, value }) => [key, value && value.plan])]).toEqual([
      "",
      ["17", "free"],
      ["23", "free"],
      ["17", "pro"],
      ["23", null],
    ]);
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
