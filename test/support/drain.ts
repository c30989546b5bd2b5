/**
 * Waits until a topic has all that its pipelines will make of their input so far. A repeat may come after the expected
 * records, so their count proves nothing. Checkpoints past the input's end do: they commit with the output.
 */
import type { Cluster } from "../../operator/kafka/cluster.ts";
import type { Catalog, CatalogPipeline } from "../../operator/protocol/catalog.ts";
import { CheckpointTable } from "../../operator/protocol/checkpoint.ts";
import { InternalNames } from "../../operator/protocol/internal-names.ts";
import { decodeCatalog } from "../../operator/protocol/shards.ts";
import { stagesOf } from "../../operator/protocol/stages.ts";
import { offsetsOf, withCluster } from "./cluster.ts";
import type { KafkaClients } from "./kafka-clients.ts";
import { eventually, type KubeApi } from "./kube-api.ts";

/** It follows sources upstream, and does not wait for a pipeline that is stopped, halted or set aside. */
export function drain(kube: KubeApi, kafka: KafkaClients, topic: string): Promise<void> {
  return withCluster(kafka.bootstrap, (cluster) => {
    const progress = new Progress(cluster);
    return eventually(async () => {
      const catalog = await catalogIn(kube);
      if (writersOf(catalog, topic).length === 0) return;
      const checkpoints = new CheckpointTable();
      for (const { key, value } of await kafka.consume(new InternalNames(catalog.installation).checkpoints))
        checkpoints.apply(key, value);
      await progress.endOf(topic, { catalog, checkpoints, visited: new Set() });
    });
  });
}

/** Kafka acknowledges a commit before it writes the markers. Until they are there, a reader misses its records. */
export function untilTransactionsEnd(kafka: KafkaClients, topic: string): Promise<number[]> {
  return withCluster(kafka.bootstrap, (cluster) => {
    const progress = new Progress(cluster);
    return eventually(() => progress.stableEndOf(topic));
  });
}

async function catalogIn(kube: KubeApi): Promise<Catalog | undefined> {
  const maps = await kube.catalogMaps();
  const catalog = decodeCatalog((name) => maps.find(({ metadata }) => metadata.name === name)?.data);
  if (catalog === undefined && maps.length > 0) throw new Error("The catalog is half written.");
  return catalog;
}

const writersOf = (catalog: Catalog | undefined, topic: string): CatalogPipeline[] =>
  (catalog?.pipelines ?? []).filter(
    ({ id, plan }) => plan && [id, plan.deadLetters.kafkaName].includes(topic),
  );

interface Attempt {
  catalog: Catalog;
  checkpoints: CheckpointTable;
  /** A pipeline may read its own dead letters. */
  visited: Set<string>;
}

/** Its methods throw while there is more to wait for. */
class Progress {
  readonly #cluster: Cluster;
  /** Each is taken once, or input that keeps coming would never be caught up with. */
  readonly #ends = new Map<string, number[]>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async endOf(topic: string, attempt: Attempt): Promise<number[]> {
    const writers = writersOf(attempt.catalog, topic);
    if (writers.length === 0) return this.#firstSeen(topic, "committedEnd");
    for (const writer of writers) await this.#requireCaughtUp(writer, attempt);
    return this.stableEndOf(topic);
  }

  async #requireCaughtUp({ id, run, revision, plan }: CatalogPipeline, attempt: Attempt): Promise<void> {
    const { checkpoints, visited } = attempt;
    const isStopped = checkpoints
      .tasksOf(run)
      .some((it) => it.unreadable ?? (it.revision === revision && (it.halt ?? it.trouble)));
    if (visited.has(id) || isStopped || checkpoints.isQuarantined({ id, revision })) return;
    visited.add(id);

    for (const [stage, { source, shuffle }] of stagesOf(plan).entries()) {
      const ends = await (source
        ? this.endOf(source.kafkaName, attempt)
        : this.stableEndOf(shuffle.kafkaName));
      for (const [partition, end] of ends.entries()) {
        const at =
          checkpoints.of(run, stage).get(partition)?.position ?? source?.startOffsets[partition] ?? 0;
        if (source === undefined && checkpoints.of(run, stage).get(partition)?.state?.owed)
          throw new Error(`${id} has yet to write rows of stage ${stage}, partition ${partition}.`);
        if (at < end)
          throw new Error(
            `${id} is at ${at} of ${end} in ${(source ?? shuffle).kafkaName}, partition ${partition}.`,
          );
      }
    }
  }

  /** A commit's marker may reach the checkpoints before it reaches this topic. */
  async stableEndOf(topic: string): Promise<number[]> {
    const ends = await this.#firstSeen(topic, "highWatermark");
    const stable = await offsetsOf(this.#cluster, topic, "committedEnd");
    if (ends.some((end, partition) => stable[partition] < end))
      throw new Error(`A transaction is open on ${topic}.`);
    return ends;
  }

  async #firstSeen(topic: string, place: "committedEnd" | "highWatermark"): Promise<number[]> {
    const key = `${topic} ${place}`;
    if (!this.#ends.has(key)) this.#ends.set(key, await offsetsOf(this.#cluster, topic, place));
    return this.#ends.get(key);
  }
}
