import { alterClientQuotasV1 } from "@platformatic/kafka";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { checked } from "../../operator/kafka/errors.ts";

/** Sets a client's quotas, or with null removes them. Kafka's own tool takes seconds to start, and kafkajs cannot. */
export async function setQuotas(
  bootstrap: string,
  entity: { user?: string; "client-id"?: string },
  quotas: Record<string, number | null>,
): Promise<void> {
  const cluster = new Cluster({ bootstrap: addresses(bootstrap), clientId: "quotas" });
  const entities = Object.entries(entity).map(([entityType, entityName]) => ({ entityType, entityName }));
  const ops = Object.entries(quotas).map(([key, value]) => ({
    key,
    value: value ?? 0,
    remove: value === null,
  }));
  try {
    const reply = await cluster.callAny("admin", alterClientQuotasV1.api, [{ entities, ops }], false);
    checked(reply.entries[0]);
  } finally {
    cluster.connections.close();
  }
}
