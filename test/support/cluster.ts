import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster, partitionsOf } from "../../operator/kafka/cluster.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";

/** For the requests that kafkajs cannot make. */
export async function withCluster<Result>(
  bootstrap: string,
  use: (cluster: Cluster) => Promise<Result>,
): Promise<Result> {
  const cluster = new Cluster({ bootstrap: addresses(bootstrap), clientId: "test" });
  return use(cluster).finally(() => cluster.connections.close());
}

/** By partition. `committedEnd` is the last stable offset, which an open transaction keeps below the high watermark. */
export async function offsetsOf(
  cluster: Cluster,
  topic: string,
  place: "committedEnd" | "highWatermark",
): Promise<number[]> {
  await cluster.describe([topic]);
  const known = cluster.known(topic);
  if (known === undefined) throw new Error(`Kafka has no topic ${topic}.`);
  return requireOffsets(cluster, partitionsOf(topic, known.partitions.length), place);
}
