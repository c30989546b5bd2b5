import { expect } from "vitest";

/** For each command that reads this topic, the lines that the demo printed after it, sorted. */
export function readingsShown(shown: string, topic: string): string[][] {
  const reading = new RegExp(`-C -e -q -t ${topic} .*\\n(?:  awk .*\\n)?((?:[^$\\n].*\\n)*)`, "g");
  return Array.from(shown.matchAll(reading), ([, rows]) => rows.trimEnd().split("\n").sort());
}

const rowsShown = (shown: string, topic: string): string[] => readingsShown(shown, topic)[0];

/** What `make demo` must print, on any Kafka. */
export function expectDemoResults(shown: string): void {
  expect(shown).toContain('c-17  {"id":228930314431312345,"total":100.01,"customer":"c-17"}');
  expect(shown).toContain('c-42  {"orderId":1005,"customer":"c-42","gross":1428.12,"review":"manual"}');
  expect(shown).toContain("cast the text with ::numeric");
  expect(shown.match(/ True +Ready /g), shown).toHaveLength(15);
  expect(rowsShown(shown, "om_checkout_paid_orders").map((row) => /p-\d/.exec(row)[0])).toEqual([
    "p-1",
    "p-4",
    "p-6",
  ]);
  expect(rowsShown(shown, "om_checkout_unpaid_orders").map((row) => row[0])).toEqual(["3", "4"]);
  expect(readingsShown(shown, "om_crm_customers")).toEqual([
    ['{"id":17,"country":"DE","plan":"free"}', '{"id":23,"country":"FR","plan":"free"}'],
    ['{"id":17,"country":"DE","plan":"pro"}'],
  ]);
  for (const meter of ["om_asd_meter_m1", "om_meter_m1"]) {
    const rows = rowsShown(shown, meter).map((row) => JSON.parse(row));
    expect(rows.map((it) => [it.subject, it.model, it.window_start.slice(11, 16), it.tokens])).toEqual([
      ["c-17", "large", "00:00", 350],
      ["c-17", "large", "00:01", 75],
      ["c-17", "small", "00:00", 30],
      ["c-23", "large", "00:00", 400],
    ]);
  }
  const france = '{"country":"FR","orders":1,"revenue":80.75,"largest":80.75}';
  expect(readingsShown(shown, "om_sales_revenue")).toEqual([
    ['{"country":"DE","orders":3,"revenue":342.86,"largest":310.49}', france],
    ['{"country":"DE","orders":3,"revenue":153.36,"largest":120.99}', france],
    ['{"country":"DE","orders":2,"revenue":32.37,"largest":25.25}', france],
  ]);
}
