import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { jsonLines } from "../support/command-line.ts";
import { eventually, pathOf } from "../support/kube-api.ts";
import { useWorld } from "../support/use-world.ts";

const INTERVAL_MS = 200;
const RECORDS = 80;
const world = useWorld(["all"], {
  flags: { "status-interval": `${INTERVAL_MS}ms`, "resync-interval": "500ms" },
});

/** Each status that the resource has had from that version on. */
async function history(manifest, { metadata, status }) {
  const query = `watch=1&timeoutSeconds=1&fieldSelector=metadata.name=${metadata.name}&resourceVersion=${metadata.resourceVersion}`;
  const events = await world.kubernetes.kubectl([
    "get",
    "--raw",
    pathOf(manifest).replace(/\/[^/]*$/, `?${query}`),
  ]);
  return [status, ...jsonLines(events).map(({ object }) => object.status)];
}

test("counts alone are written only when they come to rest, and are then exact", async () => {
  const { sub, input } = await world.pipeline("dry", { filter: "n < 0" });
  const producer = await world.kafka.producer();
  onTestFinished(() => producer.disconnect());
  const [first, startedAt] = [await world.kube.get(sub), performance.now()];
  for (let n = 0; n < RECORDS; n++) {
    await producer.send({ topic: input, messages: [{ value: JSON.stringify({ n }) }] });
    await sleep(INTERVAL_MS / 2);
  }
  await expect
    .poll(async () => (await world.kube.get(sub)).status)
    .toMatchObject({ lag: 0, records: { in: RECORDS, filtered: RECORDS } });
  const statuses = await eventually(async () => {
    const all = await history(sub, first);
    expect(all.at(-1).records.in).toBe(RECORDS);
    return all;
  });
  const intervals = (performance.now() - startedAt) / INTERVAL_MS;

  const forCounts = statuses.slice(1).filter(({ lag }, index) => lag === statuses[index].lag);
  // One is for the diagnosis. A slow machine may pause, but all rests after the first few take seven intervals each.
  expect(forCounts.length).toBeLessThanOrEqual(5 + intervals / 7);
});
