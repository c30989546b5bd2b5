/** `make demo-cdc`, after `make up`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LocalConnect } from "./connect.ts";
import { heading, readTable, shell, show } from "./demo-steps.ts";
import { LOCAL, POSTGRES_ENV, quoted } from "./local.ts";
import { LocalPostgres, PSQL } from "./postgres.ts";

const CONNECTOR = "pg";
const REVENUE = `SELECT c.country, count(*) AS orders, sum(o.total) AS revenue
  FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.country`;

console.log("Starting PostgreSQL, and Kafka Connect with Debezium");
const postgres = new LocalPostgres(LOCAL);
const connect = new LocalConnect(LOCAL, postgres);
await Promise.all([postgres.launch(), connect.launch(await shell('printf %s "$KAFKA_BOOTSTRAP"'))]);
writeFileSync(join(LOCAL, "bin/psql"), `#!/bin/sh\nexec ${quoted(PSQL)} "$@"\n`, { mode: 0o755 });
const variables = Object.entries({ ...postgres.env, CONNECT_URL: connect.url });
writeFileSync(POSTGRES_ENV, variables.map(([name, value]) => `export ${name}=${value}\n`).join(""));

/** Waits until the topic has what the database answers. */
async function showRevenue(): Promise<void> {
  const answer = await postgres.sql(`SELECT row_to_json(answer) FROM (${REVENUE}) answer ORDER BY country`);
  await show(readTable("om_store_revenue"), (output) => output.trim() === answer.join("\n"));
}

async function change(title: string, statement: string): Promise<void> {
  heading(title);
  await show(`psql -c "${statement}"`);
  await showRevenue();
}

heading("Fill two tables, which Debezium then captures");
await show("psql -q -f examples/cdc/tables.sql");
await connect.capture(CONNECTOR);
await connect.untilCaughtUp(CONNECTOR);

heading("Join them, and add up the revenue by country");
await show("kubectl apply -f examples/cdc/");
await show("kubectl wait --for=condition=Ready --timeout=90s -f examples/cdc/");
await showRevenue();

await change("A new order", "INSERT INTO orders VALUES (4, 23, 19.99)");
await change("A customer moves, with all its orders", "UPDATE customers SET country = 'FR' WHERE id = 31");
await change("A country loses its last order", "DELETE FROM orders WHERE id = 1");

console.log(`
# Try next
  . .local/env
  psql -c 'UPDATE orders SET total = 2 * total'
  millrace tail store.revenue
  curl $CONNECT_URL/connectors/${CONNECTOR}/status
  make down                            # stop everything and erase it`);
