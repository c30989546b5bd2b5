import type { Address, KafkaSettings } from "../kafka/settings.ts";

export interface Certificate {
  certFile: string;
  keyFile: string;
}

export interface ListenerSettings {
  address: Address;
  certificate: Certificate | undefined;
  maxConnections: number;
  clientTimeoutMs: number;
}

/** The brokers behind the Metadata listener. It holds none of the gateway's credentials: clients bring their own. */
export interface Upstream {
  addresses: Address[];
  tls: { caFile: string | undefined } | undefined;
}

export interface GatewaySettings {
  /** Where it creates Namespaces. */
  kubernetesNamespace: string;
  tokenAudience: string | undefined;
  strictEvents: boolean;
  http: ListenerSettings | undefined;
  metadata: (ListenerSettings & { upstream: Upstream }) | undefined;
}

interface Flags {
  kafka: KafkaSettings;
  namespace: string;
  httpAddress?: Address;
  httpCertFile?: string;
  httpKeyFile?: string;
  tokenAudience?: string;
  strictEvents: boolean;
  metadataAddress?: Address;
  metadataUpstream?: Address[];
  metadataCertFile?: string;
  metadataKeyFile?: string;
  maxConnections: number;
  clientTimeout: number;
}

/** Checks the gateway's flags against each other. A listener is absent unless it was given an address. */
export function gatewaySettings(flags: Flags): GatewaySettings {
  const metadata = listenerOf("metadata", flags);
  return {
    kubernetesNamespace: flags.namespace,
    tokenAudience: flags.tokenAudience,
    strictEvents: flags.strictEvents,
    http: listenerOf("http", flags),
    metadata: metadata && { ...metadata, upstream: upstreamOf(flags, metadata.certificate !== undefined) },
  };
}

function listenerOf(name: "http" | "metadata", flags: Flags): ListenerSettings | undefined {
  const [address, certFile, keyFile] = [
    flags[`${name}Address`],
    flags[`${name}CertFile`],
    flags[`${name}KeyFile`],
  ];
  if ((certFile === undefined) !== (keyFile === undefined))
    throw new Error(`Give both --${name}-cert-file and --${name}-key-file, or neither.`);
  const certificate = certFile === undefined || keyFile === undefined ? undefined : { certFile, keyFile };
  const { maxConnections, clientTimeout: clientTimeoutMs } = flags;
  return address && { address, certificate, maxConnections, clientTimeoutMs };
}

/** A Kafka client uses one security protocol for its bootstrap address and for the brokers. */
function upstreamOf({ kafka, metadataUpstream }: Flags, secure: boolean): Upstream {
  if (metadataUpstream === undefined && secure !== (kafka.tls !== undefined)) {
    throw new Error(
      "The Metadata listener must use TLS if, and only if, the brokers behind it do; " +
        `${secure ? "remove" : "give"} --metadata-cert-file, or name other brokers in --metadata-upstream.`,
    );
  }
  return {
    addresses: metadataUpstream ?? kafka.bootstrap,
    tls: secure ? { caFile: kafka.tls?.caFile } : undefined,
  };
}
