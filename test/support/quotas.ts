import { alterClientQuotasV1 } from "@platformatic/kafka";
import { checked } from "../../operator/kafka/errors.ts";
import { withCluster } from "./cluster.ts";

/** Sets a client's quotas, or with null removes them. Kafka's own tool takes seconds to start, and kafkajs cannot. */
export async function setQuotas(
  bootstrap: string,
  entity: { user?: string; "client-id"?: string },
  quotas: Record<string, number | null>,
): Promise<void> {
  const entities = Object.entries(entity).map(([entityType, entityName]) => ({ entityType, entityName }));
  const ops = Object.entries(quotas).map(([key, value]) => ({
    key,
    value: value ?? 0,
    remove: value === null,
  }));
  const reply = await withCluster(bootstrap, (cluster) =>
    cluster.callAny("admin", alterClientQuotasV1.api, [{ entities, ops }], false),
  );
  checked(reply.entries[0]);
}
