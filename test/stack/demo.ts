/** `make demo`, after `make up`. Each step is a command that the reader can type too. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LOCAL } from "./local.ts";
import { run } from "./tools.ts";

const shell = (command: string): Promise<string> =>
  run("sh", ["-c", `. "$STACK_ENV" && ${command}`], { env: { STACK_ENV: join(LOCAL, "env") } });

async function show(title: string, command: string): Promise<void> {
  console.log(`\n# ${title}\n$ ${command}`);
  process.stdout.write(await shell(command));
}

const read = (topic: string): string => `kcat -b $KAFKA_BOOTSTRAP -C -e -q -t ${topic} -f '%k  %s\\n'`;

/** The demo may be run again, so it waits for more records than there were, not for a fixed number. */
async function awaitMore(expected: Map<string, number>, send: () => Promise<void>): Promise<void> {
  const count = async (topic: string): Promise<number> => (await shell(read(topic))).split("\n").length;
  const before = await Promise.all(expected.keys().map(count));
  await send();
  const deadline = Date.now() + 60_000;
  for (const [index, [topic, more]] of [...expected].entries()) {
    while ((await count(topic)) < before[index] + more) {
      if (Date.now() > deadline)
        throw new Error(`${topic} was not filled; see ${join(LOCAL, "millrace.log")}.`);
      await sleep(200);
    }
  }
}

await show("Declare two tenants, a subscription, and a topic derived from it", "kubectl apply -f examples/");
await show("Wait until they are ready", "kubectl wait --for=condition=Ready --timeout=60s millrace --all");

const expected = new Map(
  Object.entries({ om_billing_german_orders: 3, om_billing_invoices: 3, om_billing_dead_letters: 1 }),
);
await awaitMore(expected, () =>
  show(
    "Send some orders, one of them faulty",
    "kcat -b $KAFKA_BOOTSTRAP -P -t om_shop_orders -l examples/data/orders.jsonl",
  ),
);

await show("The statuses", "kubectl get millrace");
await show("Large German orders, keyed by customer", read("om_billing_german_orders"));
await show("Invoices computed from those, in exact arithmetic", read("om_billing_invoices"));
await show(
  "The faulty order, and why",
  "kcat -b $KAFKA_BOOTSTRAP -C -e -q -t om_billing_dead_letters -f '%s\\n  %h\\n'",
);

console.log(`
# Try next
  . .local/env
  kubectl edit msub german-orders      # change the filter, or break it and run kubectl get msub -o wide
  kubectl explain mt.spec
  millrace preview examples/german-orders.yaml --input orders=examples/data/orders.jsonl
  make down                            # stop everything and erase it`);
