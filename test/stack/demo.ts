/** `make demo`, after `make up`. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { heading, read, readTable, shell, show } from "./demo-steps.ts";
import { ROOT } from "./tools.ts";

const lines = (count: number) => (output: string) => output.split("\n").length > count;

/** The demo may be run again, and a join would find the same records late. */
async function send(topic: string, file: string): Promise<void> {
  const [first] = readFileSync(join(ROOT, file), "utf8").split("\n");
  if ((await shell(read(topic))).includes(first)) console.log(`(${topic} already has ${file})`);
  else await show(`kcat -b $KAFKA_BOOTSTRAP -P -t ${topic} -l ${file}`);
}

const post = (path: string, data: string): string =>
  `curl -sS --fail-with-body -w ' HTTP %{http_code}\\n' -H "Authorization: Bearer $MILLRACE_TOKEN" \\\n` +
  `    --json ${data} "$MILLRACE_URL${path}"`;

/** The sample's day becomes today, or it would be late beside events of the reader's own. */
const postEvents = (query: string): string =>
  `sed "s/2025-06-02/$(date -u +%F)/" examples/data/events.json |\n  ${post(`/api/ingest${query}`, "@-")}`;

/** The records of a sample for `preview --records`, as kcat takes them. */
const keyedLinesIn = (file: string): string[] =>
  readFileSync(join(ROOT, file), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line) as { key: string; value: unknown })
    .map(({ key, value }) => `${key}=${value === null ? "" : JSON.stringify(value)}`);

/** Rows may be sent again, since each replaces itself. */
const writeRows = (topic: string, rows: string[]): string =>
  `kcat -b $KAFKA_BOOTSTRAP -P -t ${topic} -Z -K = <<'END'\n${rows.join("\n")}\nEND`;

/** Countries, and the orders within one, arrive separately. */
const showRevenue = (...sums: string[]): Promise<void> =>
  show(readTable("om_sales_revenue"), (output) => sums.every((sum) => output.includes(`"revenue":${sum},`)));

const hasAllTokens = (output: string): boolean =>
  [350, 75, 30, 400].every((tokens) => output.includes(`"tokens":${tokens}}`));

heading("Declare some tenants, and the topics derived from theirs");
await show("kubectl apply -f examples/");

heading("Sign up the tenant asd over HTTP, and give it a meter");
await show(post("/api/namespaces", `'{"namespace":"asd"}'`));
await show("kubectl apply -f examples/metering/");

heading("Wait until all are ready");
await show("kubectl wait --for=condition=Ready --timeout=90s millrace --all >/dev/null");
await show("kubectl get millrace");

heading("Send orders, one of them faulty, and payments");
await send("om_shop_orders", "examples/data/orders.jsonl");
await send("om_checkout_orders", "examples/data/checkout/orders.jsonl");
await send("om_checkout_payments", "examples/data/checkout/payments.jsonl");

heading("Post seven events, two of them repeats, to asd and to the default Namespace");
await show(postEvents("?namespace=asd"));
await show(postEvents(""));

heading("Large German orders, keyed by customer");
await show(read("om_billing_german_orders"), lines(3));
heading("Invoices computed from those, in exact arithmetic");
await show(read("om_billing_invoices"), lines(3));
heading("The faulty order, and why");
await show(read("om_billing_dead_letters", "%s\\n  %h"), lines(2));

const changes = keyedLinesIn("examples/data/customer-changes.jsonl");
heading("Customers without their personal fields, from Debezium's change events");
await show(writeRows("om_crm_customer_changes", changes.slice(0, 2)));
await show(readTable("om_crm_customers"), (output) => output.match(/"free"/g)?.length === 2);
heading("One changes plan, and the other is deleted");
await show(writeRows("om_crm_customer_changes", changes.slice(2)));
await show(readTable("om_crm_customers"), (output) => output.includes('"pro"') && !output.includes('"free"'));

heading("Orders with their first payment");
await show(read("om_checkout_paid_orders"), lines(3));
heading("Orders that were not paid within half an hour");
await show(read("om_checkout_unpaid_orders"), lines(2));

heading("Tokens per minute by subject and model, each event counted once");
await show(readTable("om_asd_meter_m1"), hasAllTokens);
await show(readTable("om_meter_m1"), hasAllTokens);

const orders = keyedLinesIn("examples/data/sales/orders.jsonl");
heading("Revenue by country, from a table of customers and one of orders");
await show(writeRows("om_sales_customers", keyedLinesIn("examples/data/sales/customers.jsonl")));
await show(writeRows("om_sales_orders", orders.slice(0, -2)));
await showRevenue("342.86", "80.75");
heading("Order 3 is changed, and its new total replaces the old");
await show(writeRows("om_sales_orders", orders.slice(-2, -1)));
await showRevenue("153.36");
heading("It is cancelled, and another order becomes the largest");
await show(writeRows("om_sales_orders", orders.slice(-1)));
await showRevenue("32.37");

console.log(`
# Try next
  . .local/env
  kubectl edit msub german-orders      # change the filter, or break it and run kubectl get msub -o wide
  kubectl explain mt.spec
  millrace preview examples/german-orders.yaml --input orders=examples/data/orders.jsonl
  curl -H "Authorization: Bearer $MILLRACE_TOKEN" $MILLRACE_URL/api/metadata
  less docs/tutorial.md                # build the same, step by step
  make down                            # stop everything and erase it`);
