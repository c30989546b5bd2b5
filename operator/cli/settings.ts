import { Option } from "commander";
import type { QuotaSettings } from "../api/quotas.ts";
import type { ForeignTopicRule, Installation } from "../catalog/installation.ts";
import { SASL_MECHANISMS, type Address, type KafkaSettings } from "../kafka/settings.ts";
import { LOG_LEVELS } from "../runtime/log.ts";
import type { RegistryFlags } from "./registry-settings.ts";
import * as value from "./flag-values.ts";

export type Role = "operator" | "worker" | "gateway";

export interface Setting {
  /** The flag and its placeholder. The variable is its name in capitals, after MILLRACE_. */
  flag: string;
  description: string;
  /** Absent for a setting of every role. */
  role?: Role;
  parse?: (text: string) => unknown;
  choices?: readonly string[];
  default?: string;
}

// prettier-ignore
export const SETTINGS: Setting[] = [
  { flag: "--kafka-bootstrap <host:port,...>", parse: value.addresses, description: "Kafka's bootstrap addresses. Required." },
  { flag: "--kafka-tls [true|false]", parse: value.boolean, description: "Connect with TLS. On if any TLS file is given." },
  { flag: "--kafka-ca-file <file>", parse: value.readableFile, description: "The CA certificates to trust, as PEM, in place of Node's own." },
  { flag: "--kafka-ca-dir <folder>", parse: value.readableFolder, description: "More of them: every *.crt in this folder." },
  { flag: "--kafka-cert-file <file>", parse: value.readableFile, description: "A client certificate, as PEM." },
  { flag: "--kafka-key-file <file>", parse: value.readableFile, description: "The client certificate's key, as PEM." },
  { flag: "--kafka-sasl-mechanism <name>", choices: SASL_MECHANISMS, description: "Log in with SASL." },
  { flag: "--kafka-username <name>", description: "The user for PLAIN and SCRAM, or the OAuth client's id." },
  { flag: "--kafka-password-file <file>", parse: value.readableFile, description: "The password for PLAIN and SCRAM, or the OAuth client's secret." },
  { flag: "--kafka-token-file <file>", parse: value.readableFile, description: "The token for OAUTHBEARER." },
  { flag: "--kafka-token-url <url>", parse: value.url, description: "In place of that file, where an OAuth client gets its tokens." },
  { flag: "--kafka-token-scope <scope>", description: "The scope that it asks for." },
  { flag: "--kafka-sasl-extensions <name=value,...>", parse: value.extensions, description: "For OAUTHBEARER, such as logicalCluster=lkc-1,identityPoolId=pool-1." },
  { flag: "--schema-registry-url <url>", parse: value.url, description: "A schema registry with Confluent's API. It may have a path." },
  { flag: "--schema-registry-ca-file <file>", parse: value.readableFile, description: "The CA certificates to trust for it, as PEM, in place of Node's own." },
  { flag: "--schema-registry-cert-file <file>", parse: value.readableFile, description: "A client certificate for it, as PEM." },
  { flag: "--schema-registry-key-file <file>", parse: value.readableFile, description: "That certificate's key, as PEM." },
  { flag: "--schema-registry-username <name>", description: "The user for basic authentication." },
  { flag: "--schema-registry-password-file <file>", parse: value.readableFile, description: "That user's password." },
  { flag: "--schema-registry-token-file <file>", parse: value.readableFile, description: "A bearer token, in place of a user." },
  { flag: "--shared-subjects <prefix,...>", parse: value.prefixes, default: "[]", description: "The registry's subjects that every topic may use beside its own, by prefix." },
  { flag: "--kubeconfig <file>", parse: value.readableFile, description: "Defaults to KUBECONFIG, ~/.kube/config, then the pod's ServiceAccount." },
  { flag: "--namespace <name>", parse: value.dnsLabel, default: "millrace", description: "The operator's Kubernetes namespace, which holds the catalog and the Lease." },
  { flag: "--installation <name>", parse: value.dnsLabel, default: "default", description: "Tells installations on one Kafka apart. Part of every internal name." },
  { flag: "--state-dir <folder>", description: "Where a worker keeps its state, and a gateway its copies of served tables. A lost folder is restored from Kafka. Defaults to ~/.cache/millrace." },
  { flag: "--health-address <host:port>", parse: value.address, description: "Where to serve /healthz, /readyz and /metrics. Off unless given." },
  { flag: "--log-level <level>", choices: LOG_LEVELS, default: "info", description: "Logs are JSON lines on standard error." },

  { role: "operator", flag: "--topic-prefix <prefix>", parse: value.topicPrefix, default: "om_", description: "What the Namespaces' own prefixes start with. Do not change it later." },
  { role: "operator", flag: "--default-namespace <true|false>", parse: value.boolean, default: "true", description: "Create the Namespace default at start, if it is absent." },
  { role: "operator", flag: "--foreign-topics <list>", parse: value.foreignTopics, default: "[]", description: "Which other Kubernetes namespaces may read, adopt or erase what is not named after them, by prefix." },
  { role: "operator", flag: "--quotas <map>", parse: value.quotas, default: "{}", description: "What each Kubernetes namespace may hold, as YAML or JSON with defaults and overrides." },
  { role: "operator", flag: "--allow-wildcard-principal <true|false>", parse: value.boolean, default: "true", description: "Whether a Namespace's access may name User:*, which is everyone." },
  { role: "operator", flag: "--worker-principal <principal>", parse: value.principal, description: "The workers' own Kafka principal, whose rights the operator then grants." },
  { role: "operator", flag: "--gateway-principal <principal>", parse: value.principal, description: "The gateway's own Kafka principal, whose rights the operator then grants." },
  { role: "operator", flag: "--users-bootstrap <host:port,...>", parse: value.addresses, description: "The listener with SCRAM that the users' Secrets name. Defaults to --kafka-bootstrap." },
  { role: "operator", flag: "--users-tls <true|false>", parse: value.boolean, description: "Whether that listener has TLS. Defaults to whether Millrace's own has." },
  { role: "operator", flag: "--resync-interval <duration>", parse: value.durationMs, default: "40s", description: "How often every resource is checked for drift." },
  { role: "operator", flag: "--status-interval <duration>", parse: value.durationMs, default: "10s", description: "How often lag and counts are refreshed in statuses." },
  { role: "operator", flag: "--progress-deadline <duration>", parse: value.durationMs, default: "1m", description: "How long a pipeline may have input waiting and commit nothing before it is not Ready." },
  { role: "operator", flag: "--internal-replication-factor <n>", parse: value.count, description: "For the ledger, the checkpoints and state, when their topics are made. Defaults to 3, or to the brokers that are up if fewer. State has no fewer replicas than the ledger, up to 3." },

  { role: "worker", flag: "--session-timeout <duration>", parse: value.durationMs, default: "10s", description: "How long a silent worker keeps its tasks. Kafka's least is 6s by default." },

  { role: "gateway", flag: "--http-address <host:port>", parse: value.address, description: "Where to serve the HTTP routes. Off unless given." },
  { role: "gateway", flag: "--http-cert-file <file>", parse: value.readableFile, description: "Serve the routes with TLS, with this certificate chain, as PEM." },
  { role: "gateway", flag: "--http-key-file <file>", parse: value.readableFile, description: "That certificate's key, as PEM." },
  { role: "gateway", flag: "--token-audience <name>", description: "Accept only tokens that were issued for this audience. Defaults to the API server's own." },
  { role: "gateway", flag: "--strict-events <true|false>", parse: value.boolean, default: "false", description: "Refuse every event that breaks CloudEvents 1.0. Otherwise the harmless ones are taken, with a Warning header." },
  { role: "gateway", flag: "--metadata-address <host:port>", parse: value.address, description: "Where the Metadata listener listens. Off unless given." },
  { role: "gateway", flag: "--metadata-upstream <host:port,...>", parse: value.addresses, description: "The brokers' listener that it relays to. Defaults to --kafka-bootstrap." },
  { role: "gateway", flag: "--metadata-advertise <host:firstPort>", parse: value.address, description: "Keep clients on the Metadata listener: give each broker a port, from this one on, and name only those." },
  { role: "gateway", flag: "--metadata-ports <n>", parse: value.count, default: "16", description: "How many ports that takes. A broker's is the first plus its id modulo this." },
  { role: "gateway", flag: "--metadata-cert-file <file>", parse: value.readableFile, description: "Use TLS on both sides of the Metadata listener, with this certificate chain, as PEM." },
  { role: "gateway", flag: "--metadata-key-file <file>", parse: value.readableFile, description: "That certificate's key, as PEM." },
  { role: "gateway", flag: "--max-connections <n>", parse: value.connections, default: "1024", description: "How many connections each of the two listeners takes." },
  { role: "gateway", flag: "--client-timeout <duration>", parse: value.durationMs, default: "30s", description: "How long a client may take to send one request." },
];

export function variableOf({ flag }: Setting): string {
  return `MILLRACE_${(/^--([\w-]+)/.exec(flag)?.[1] ?? "").toUpperCase().replaceAll("-", "_")}`;
}

export function optionOf(setting: Setting): Option {
  const option = new Option(setting.flag, setting.description).env(variableOf(setting));
  if (setting.choices) option.choices(setting.choices);
  if (setting.parse) option.argParser(setting.parse);
  return setting.default === undefined ? option : option.default(defaultOf(setting), setting.default);
}

function defaultOf({ parse, default: text }: Setting): unknown {
  return text === undefined || parse === undefined ? text : parse(text);
}

/** The flags after parsing, under the names that commander gives them. */
interface Flags extends RegistryFlags {
  sharedSubjects: string[];
  kafkaBootstrap?: Address[];
  kafkaTls?: boolean;
  kafkaCaFile?: string;
  kafkaCaDir?: string;
  kafkaCertFile?: string;
  kafkaKeyFile?: string;
  kafkaSaslMechanism?: (typeof SASL_MECHANISMS)[number];
  kafkaUsername?: string;
  kafkaPasswordFile?: string;
  kafkaTokenFile?: string;
  kafkaTokenUrl?: string;
  kafkaTokenScope?: string;
  kafkaSaslExtensions?: Record<string, string>;
  kubeconfig?: string;
  namespace: string;
  installation: string;
  healthAddress?: Address;
  logLevel: (typeof LOG_LEVELS)[number];
  topicPrefix: string;
  defaultNamespace: boolean;
  foreignTopics: ForeignTopicRule[];
  quotas: QuotaSettings;
  allowWildcardPrincipal: boolean;
  workerPrincipal?: string;
  gatewayPrincipal?: string;
  usersBootstrap?: Address[];
  usersTls?: boolean;
  resyncInterval: number;
  statusInterval: number;
  progressDeadline: number;
  internalReplicationFactor?: number;
  sessionTimeout: number;
  stateDir?: string;
  httpAddress?: Address;
  httpCertFile?: string;
  httpKeyFile?: string;
  tokenAudience?: string;
  strictEvents: boolean;
  metadataAddress?: Address;
  metadataUpstream?: Address[];
  metadataAdvertise?: Address;
  metadataPorts: number;
  metadataCertFile?: string;
  metadataKeyFile?: string;
  maxConnections: number;
  clientTimeout: number;
}

export type Settings = Flags & { kafka: KafkaSettings };

/** Checks the flags against each other. A flag of another role has its default. */
export function settingsOf(given: Record<string, unknown>): Settings {
  const defaults = SETTINGS.map((setting) => [optionOf(setting).attributeName(), defaultOf(setting)]);
  const flags = { ...Object.fromEntries(defaults), ...given } as Flags;
  if (flags.kafkaBootstrap === undefined)
    throw new Error("Give Kafka's address in --kafka-bootstrap or MILLRACE_KAFKA_BOOTSTRAP.");
  return {
    ...flags,
    kafka: { bootstrap: flags.kafkaBootstrap, clientId: "millrace", tls: tlsOf(flags), sasl: saslOf(flags) },
  };
}

export function installationOf(flags: Settings): Installation {
  const { installation: name, topicPrefix, namespace: kubernetesNamespace, foreignTopics } = flags;
  const { quotas, allowWildcardPrincipal } = flags;
  return { name, topicPrefix, kubernetesNamespace, foreignTopics, quotas, allowWildcardPrincipal };
}

function tlsOf({
  kafkaTls,
  kafkaCaFile: caFile,
  kafkaCaDir: caDir,
  kafkaCertFile: certFile,
  kafkaKeyFile: keyFile,
}: Flags): KafkaSettings["tls"] {
  if ((certFile === undefined) !== (keyFile === undefined))
    throw new Error("Give both --kafka-cert-file and --kafka-key-file, or neither.");
  const hasFiles = (caFile ?? caDir ?? certFile) !== undefined;
  if (hasFiles && kafkaTls === false)
    throw new Error("TLS files are given, and --kafka-tls is false; remove one or the other.");
  return hasFiles || kafkaTls ? { caFile, caDir, certFile, keyFile } : undefined;
}

function saslOf(flags: Flags): KafkaSettings["sasl"] {
  const { kafkaSaslMechanism: mechanism, kafkaUsername: username, kafkaPasswordFile, kafkaTokenFile } = flags;
  const { kafkaTokenUrl: tokenUrl, kafkaTokenScope: scope, kafkaSaslExtensions: extensions } = flags;
  if (mechanism !== "OAUTHBEARER" && (tokenUrl ?? scope ?? extensions) !== undefined)
    throw new Error("A token's URL, its scope and extensions need --kafka-sasl-mechanism OAUTHBEARER.");
  if (tokenUrl !== undefined && (!/^https?:\/\/[^@\s]+$/.test(tokenUrl) || kafkaTokenFile !== undefined))
    throw new Error(
      "Give --kafka-token-url as an http or https URL with no password, and no --kafka-token-file.",
    );
  if (mechanism === undefined) {
    if ((username ?? kafkaPasswordFile ?? kafkaTokenFile) === undefined) return undefined;
    throw new Error("Credentials are given without --kafka-sasl-mechanism; name one.");
  }
  if (mechanism === "OAUTHBEARER" && tokenUrl === undefined) {
    if (kafkaTokenFile === undefined)
      throw new Error("OAUTHBEARER needs --kafka-token-file or --kafka-token-url.");
    return { mechanism, secretFile: kafkaTokenFile, extensions };
  }
  if (username === undefined || kafkaPasswordFile === undefined)
    throw new Error(`${mechanism} needs --kafka-username and --kafka-password-file.`);
  return { mechanism, username, secretFile: kafkaPasswordFile, tokenUrl, scope, extensions };
}
