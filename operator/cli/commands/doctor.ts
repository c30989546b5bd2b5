/** `millrace doctor`: whether a cluster will do, before anything is installed. */
import { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { Cluster } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { InternalNames } from "../../protocol/internal-names.ts";
import { RegistryClient } from "../../registry/client.ts";
import { CHECKS, connection, fault, type Finding, type Patient } from "../doctor/checks.ts";
import { kafkaSettingsOf } from "../records/kafka-access.ts";
import { registryOf, type RegistryFlags } from "../registry-settings.ts";
import { print, printJson, table } from "../terminal.ts";

export interface DoctorOptions extends RegistryFlags {
  output: "text" | "json";
  installation: string;
  topicPrefix: string;
  internalReplicationFactor?: number;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const { installation, topicPrefix, internalReplicationFactor: replicationFactor } = options;
  const registry = new RegistryClient(registryOf(options));
  const admin = new TopicAdmin(new Cluster(kafkaSettingsOf(options)));
  const patient = { admin, names: new InternalNames(installation), topicPrefix, replicationFactor, registry };
  const checks: (Finding & { check: string })[] = [];
  try {
    checks.push({ check: "connection", ...(await findingOf(connection, patient)) });
    for (const [check, run] of checks[0]?.verdict === "ok" ? Object.entries(CHECKS) : [])
      checks.push({ check, ...(await findingOf(run, patient)) });
  } finally {
    admin.cluster.connections.close();
  }
  const healthy = checks.every(({ verdict }) => verdict !== "fault");
  if (options.output === "json") await printJson({ healthy, checks });
  else await print(table(checks.map((it) => [it.verdict, it.check, `${it.found} ${it.remedy ?? ""}`])));
  if (!healthy) process.exitCode = 1;
}

async function findingOf(check: (patient: Patient) => Promise<Finding>, patient: Patient): Promise<Finding> {
  try {
    return await check(patient);
  } catch (error) {
    if (!(error instanceof KafkaError)) throw error;
    if (hasCode(error, "UNSUPPORTED_VERSION")) return { verdict: "fault", found: error.message };
    const remedy = error.isDenial
      ? "Check the login's --kafka-* settings and its ACLs."
      : "Check --kafka-bootstrap, whether the listener wants TLS or SASL, and that each broker's advertised address can be reached from here.";
    return fault(error.message, remedy);
  }
}
