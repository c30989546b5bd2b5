/** What Millrace needs of a cluster, each asked in the way that the roles will ask. None creates a topic or an ACL. */
import { listAcls } from "../../kafka/admin/acls.ts";
import { deleteGroup } from "../../kafka/admin/group-admin.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { OLDEST_KAFKA } from "../../kafka/network/versions.ts";
import { TransactionalProducer } from "../../kafka/producer/transactional-producer.ts";
import { acceptedForm, CONFIGS, type InternalTopicDeps } from "../../ledger/internal-topics.ts";
import { RegistryError, type RegistryClient } from "../../registry/client.ts";
import { counted } from "../terminal.ts";

export interface Finding {
  verdict: "ok" | "warning" | "fault";
  found: string;
  remedy?: string;
}

export interface Patient extends InternalTopicDeps {
  topicPrefix: string;
  registry: RegistryClient;
}

const ok = (found: string): Finding => ({ verdict: "ok", found });
const warning = (found: string, remedy: string): Finding => ({ verdict: "warning", found, remedy });
export const fault = (found: string, remedy: string): Finding => ({ verdict: "fault", found, remedy });

const PROBE = "doctor";

/** The others are asked only if this one passes. */
export async function connection({ admin: { cluster } }: Patient): Promise<Finding> {
  await cluster.describe([]);
  const { brokers, connections } = cluster;
  const versions = await Promise.all(brokers.map((broker) => connections.versionsOf(broker)));
  const [lack] = versions.flatMap(({ lacking }) => lacking);
  return lack
    ? fault(`A broker ${lack.message}.`, `Use Kafka ${OLDEST_KAFKA} or later.`)
    : ok(`${counted(brokers.length, "broker")}, each reachable and new enough.`);
}

async function rights({ admin, names, topicPrefix }: Patient): Promise<Finding> {
  const lacking: string[] = [];
  for (const prefix of [names.prefix, topicPrefix]) {
    const [name, on] = [prefix + PROBE, `on topics with the prefix ${prefix}`];
    const created = await admin.validate({ name, partitions: 1, config: {} });
    const altered = await admin.alterConfigs({ name, changes: {} });
    if (created instanceof KafkaError && created.isDenial) lacking.push(`Create ${on}`);
    if (altered?.isDenial) lacking.push(`AlterConfigs ${on}`);
  }
  await deleteGroup(admin.cluster, `${names.prefix}@${PROBE}`).catch((error: unknown) => {
    if (!hasCode(error, "GROUP_AUTHORIZATION_FAILED")) throw error;
    lacking.push(`Delete on groups with the prefix ${names.prefix}`);
  });
  const acls = await listAcls(admin.cluster);
  if (acls === "denied") lacking.push("Alter on the cluster");
  if (lacking.length > 0) return fault("This login lacks rights.", `Grant it ${lacking.join("; ")}.`);
  return acls === "no authorizer"
    ? warning(
        "The cluster has no authorizer, so any client can write to a derived topic.",
        "Set authorizer.class.name on the brokers.",
      )
    : ok("It may create and configure topics, delete its groups, and list ACLs.");
}

async function transactions({ admin, names }: Patient): Promise<Finding> {
  try {
    await TransactionalProducer.start(admin.cluster, names.prefix + PROBE);
    return ok("A transactional producer can start.");
  } catch (error) {
    if (!(error instanceof KafkaError) || hasCode(error, "NETWORK")) throw error;
    const remedy = error.isDenial
      ? `Grant Write on transactional ids with the prefix ${names.prefix}.`
      : hasCode(error, "INVALID_TRANSACTION_TIMEOUT")
        ? "Raise transaction.max.timeout.ms on the brokers to 10000 or more."
        : "Check that there are as many brokers as transaction.state.log.replication.factor asks for.";
    return fault(`A transactional producer cannot start: ${error.message}`, remedy);
  }
}

async function replication(patient: Patient): Promise<Finding> {
  const { admin, names } = patient;
  const form = await acceptedForm(patient, {
    name: names.prefix + PROBE,
    partitions: 1,
    config: CONFIGS.log,
  });
  const verdict = form instanceof KafkaError ? form : await admin.validate(form);
  if (verdict instanceof KafkaError) {
    const remedy = "Set --internal-replication-factor to what the cluster takes, once the other checks pass.";
    return fault(`Millrace's own topics cannot be made: ${verdict.message}`, remedy);
  }
  const { replicas, configs } = verdict;
  const least = Number(configs.effective["min.insync.replicas"] ?? 1);
  const found = `Millrace's own topics get ${counted(replicas, "replica")}, and the cluster's min.insync.replicas is ${least}.`;
  if (least > replicas)
    return fault(found, "Raise --internal-replication-factor, or lower min.insync.replicas.");
  return least < 2 || replicas < 3
    ? warning(found, "To survive a broker's loss, have three replicas and min.insync.replicas=2.")
    : ok(found);
}

async function topicPolicy(patient: Patient): Promise<Finding> {
  const refused = new Set<string>();
  for (const config of Object.values<Record<string, string>>(CONFIGS)) {
    const form = await acceptedForm(patient, { name: patient.names.prefix + PROBE, partitions: 1, config });
    if (form instanceof KafkaError)
      return fault(
        `Kafka refuses what Millrace's own topics need: ${form.message}`,
        `Allow it for the prefix ${patient.names.prefix}.`,
      );
    for (const key of Object.keys(config)) if (form.config[key] !== config[key]) refused.add(key);
  }
  return refused.size > 0
    ? ok(`It bounds ${[...refused].sort().join(", ")}, and Millrace follows that.`)
    : ok("It refuses nothing that Millrace's own topics want.");
}

async function registry({ registry: client }: Patient): Promise<Finding> {
  if (!client.isConfigured) return ok("None is set, and only Avro, Protobuf and JSON Schema need one.");
  try {
    return ok(`It shows ${counted((await client.subjects()).length, "subject")}.`);
  } catch (error) {
    if (!(error instanceof RegistryError)) throw error;
    return fault(error.message, "Check the --schema-registry-* settings.");
  }
}

export const CHECKS = { rights, transactions, replication, "topic policy": topicPolicy, registry };
