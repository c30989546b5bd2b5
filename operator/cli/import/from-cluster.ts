/** Takes stock of a live cluster. It only reads. */
import kafkajs from "kafkajs";
import { tokenOf } from "../../kafka/network/tokens.ts";
import { secretOf, tlsOptions, type KafkaSettings, type Sasl } from "../../kafka/settings.ts";
import { isInternalTopic } from "../../protocol/internal-names.ts";
import { describeError } from "../../runtime/log.ts";
import type { FoundAcl, FoundTopic, Inventory } from "./inventory.ts";

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;
const BATCH = 1000;

export async function inventoryOfCluster(settings: KafkaSettings, prefix: string): Promise<Inventory> {
  // kafkajs sets a negative timeout, and Node would print a warning among the notes.
  process.removeAllListeners("warning");
  const admin = new kafkajs.Kafka({
    clientId: settings.clientId,
    brokers: settings.bootstrap.map(({ host, port }) => `${host}:${port}`),
    ssl: tlsOptions(settings),
    sasl: settings.sasl && loginOf(settings.sasl),
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 5000,
    retry: { retries: 1 },
  }).admin();
  const leftOut: string[] = [];
  try {
    await admin.connect();
    const listed = (await admin.fetchTopicMetadata()).topics.filter(
      ({ name }) => name.startsWith(prefix) && !isInternalTopic(name),
    );
    const topics: FoundTopic[] = [];
    for (let at = 0; at < listed.length; at += BATCH)
      topics.push(...(await withConfigs(admin, listed.slice(at, at + BATCH), leftOut)));
    return { topics, acls: await aclsOf(admin, leftOut), leftOut };
  } catch (error) {
    // A broker may quote the credentials that it refuses.
    const isLogin = (error as Error).name === "KafkaJSSASLAuthenticationError";
    const fact = isLogin ? "it refused the login" : describeError(error);
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Kafka cannot be read: ${fact.replace(/\.$/, "")}; try millrace doctor.`);
  } finally {
    await admin.disconnect();
  }
}

function loginOf(sasl: Sasl): kafkajs.SASLOptions {
  const { mechanism, username = "", extensions } = sasl;
  if (mechanism !== "OAUTHBEARER")
    return { mechanism: mechanism.toLowerCase() as "plain", username, password: secretOf(sasl) };
  return {
    mechanism: "oauthbearer",
    oauthBearerProvider: async () => ({ value: await tokenOf(sasl), extensions }),
  };
}

async function withConfigs(
  admin: kafkajs.Admin,
  topics: kafkajs.ITopicMetadata[],
  leftOut: string[],
): Promise<FoundTopic[]> {
  const { resources } = await admin.describeConfigs({
    includeSynonyms: false,
    resources: topics.map(({ name }) => ({ type: kafkajs.ConfigResourceTypes.TOPIC, name })),
  });
  const configs = new Map(resources.map((it) => [it.resourceName, it.configEntries]));
  return topics.map(({ name, partitions }) => {
    const own = (configs.get(name) ?? []).filter(
      (it) => it.configSource === kafkajs.ConfigSource.TOPIC_CONFIG,
    );
    // Those that throttle belong to a reassignment, which removes them.
    const kept = own.filter((it) => !it.isSensitive && !it.configName.endsWith(".throttled.replicas"));
    for (const { configName } of own.filter((it) => !kept.includes(it)))
      leftOut.push(`${configName} of ${name}`);
    const [replicationFactor, other] = new Set(partitions.map(({ replicas }) => replicas.length));
    if (other !== undefined) leftOut.push(`the replication factor of ${name}, which differs by partition`);
    return {
      name,
      partitions: partitions.length,
      replicationFactor: other === undefined ? replicationFactor : undefined,
      config: Object.fromEntries(kept.map((it) => [it.configName, it.configValue])),
    };
  });
}

const nameOf = (codes: object, code: number): string =>
  Object.entries(codes).find(([, it]) => it === code)?.[0] ?? "UNKNOWN";

async function aclsOf(admin: kafkajs.Admin, leftOut: string[]): Promise<FoundAcl[]> {
  const any = {
    resourceType: AclResourceTypes.ANY,
    resourcePatternType: ResourcePatternTypes.ANY,
    operation: AclOperationTypes.ANY,
    permissionType: AclPermissionTypes.ANY,
  };
  const { resources } = await admin.describeAcls(any).catch((error: unknown) => {
    const { type } = error as { type?: string };
    if (type === "CLUSTER_AUTHORIZATION_FAILED")
      leftOut.push("every ACL, since this login lacks Describe on the cluster");
    else if (type !== "SECURITY_DISABLED") throw error;
    return { resources: [] };
  });
  return resources.flatMap(({ resourceType, resourceName, resourcePatternType, acls }) =>
    acls.map(({ principal, host, operation, permissionType }) => ({
      principal,
      host,
      allows: permissionType === AclPermissionTypes.ALLOW,
      operation: nameOf(AclOperationTypes, operation),
      resource: nameOf(AclResourceTypes, resourceType),
      name: resourceName,
      prefixed: resourcePatternType === ResourcePatternTypes.PREFIXED,
    })),
  );
}
