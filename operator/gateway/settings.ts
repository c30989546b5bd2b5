import type { Address, KafkaSettings, Trust } from "../kafka/settings.ts";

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
  tls: Trust | undefined;
}

/** What clients are told in place of the brokers' addresses: `count` ports, from `port` on. */
export interface Advertised extends Address {
  count: number;
}

export interface MetadataSettings extends ListenerSettings {
  upstream: Upstream;
  advertised: Advertised | undefined;
}

export interface GatewaySettings {
  /** Where it creates Namespaces. */
  kubernetesNamespace: string;
  tokenAudience: string | undefined;
  strictEvents: boolean;
  http: ListenerSettings | undefined;
  metadata: MetadataSettings | undefined;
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
  metadataAdvertise?: Address;
  metadataPorts: number;
  metadataCertFile?: string;
  metadataKeyFile?: string;
  maxConnections: number;
  clientTimeout: number;
}

/** Checks the gateway's flags against each other. A listener is absent unless it was given an address. */
export function gatewaySettings(flags: Flags): GatewaySettings {
  const metadata = listenerOf("metadata", flags);
  const advertised = advertisedOf(flags);
  return {
    kubernetesNamespace: flags.namespace,
    tokenAudience: flags.tokenAudience,
    strictEvents: flags.strictEvents,
    http: listenerOf("http", flags),
    metadata: metadata && {
      ...metadata,
      advertised,
      upstream: upstreamOf(flags, metadata.certificate !== undefined),
    },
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

function advertisedOf({
  metadataAddress,
  metadataAdvertise: first,
  metadataPorts: count,
}: Flags): Advertised | undefined {
  if (first === undefined) return undefined;
  if (metadataAddress === undefined) throw new Error("--metadata-advertise needs --metadata-address.");
  const last = first.port + count - 1;
  if (
    first.port === 0 ||
    last > 65_535 ||
    (first.port <= metadataAddress.port && metadataAddress.port <= last)
  )
    throw new Error(
      `The brokers would get the ports ${first.port} to ${last}, which must lie from 1 to 65535 and leave out that of ` +
        "--metadata-address; give --metadata-advertise another port.",
    );
  return { ...first, count };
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
    tls: secure ? { caFile: kafka.tls?.caFile, caDir: kafka.tls?.caDir } : undefined,
  };
}
