import { eventually } from "./kube-api.ts";
import { materializedTopic, namespace } from "./resources.ts";
import { tableOf } from "./tables.ts";
import type { World } from "./world.ts";

/** A Namespace with these topics, and ways to use it. */
export async function shopIn(world: World, name: string, ...topics: object[]) {
  const manifest = (...topics) =>
    namespace(name, { ingest: { enabled: false }, topics: topics.map((it) => ({ partitions: 1, ...it })) });
  const declare = (...topics) => world.kube.applyReady(manifest(...topics));
  const topic = (it) => world.topic(name, it);
  const drained = async (output) => {
    await world.drain(topic(output));
    return world.kafka.consume(topic(output));
  };
  await declare(...topics);
  return {
    manifest,
    declare,
    topic,
    view: (output, query, more = {}) =>
      materializedTopic(`${name}-${output}`, {
        namespace: name,
        query,
        ...more,
        topic: { name: output, ...more["topic"] },
      }),
    /** Each is a key, a value as its bytes or as what JSON it is, and perhaps more of a message. */
    send: (to, ...records) =>
      world.kafka.produce(
        topic(to),
        ...records.map(([key, value, more]) => ({
          partition: 0,
          key,
          value: value === null || Buffer.isBuffer(value) ? value : JSON.stringify(value),
          ...more,
        })),
      ),
    /** These two are once all that has been sent is through. */
    rows: async (output) => (await drained(output)).map(({ value }) => JSON.parse(value)),
    table: async (output) =>
      Object.fromEntries(
        Array.from(tableOf(await drained(output)), ([key, value]) => [key, JSON.parse(value)]),
      ),
    letters: async () =>
      (await world.kafka.consume(topic("dead_letters"))).map(({ headers }) => {
        const facts = new Map(headers);
        return `${facts.get("millrace-reason")}: ${facts.get("millrace-error")}`;
      }),
    policy: async (it) => (await world.kafka.overrides(topic(it)))["cleanup.policy"],
  };
}

/** Waits until the resource has just these warnings, and gives their text. */
export function warnedOf(world: World, manifest, ...reasons: string[]): Promise<string> {
  return eventually(async () => {
    const { metadata, status } = await world.kube.get(manifest);
    const { warnings = [], observedGeneration } = status;
    if (
      observedGeneration !== metadata.generation ||
      String(warnings.map(({ reason }) => reason)) !== String(reasons)
    )
      throw new Error(JSON.stringify(status));
    return warnings.map(({ message }) => message).join();
  });
}
