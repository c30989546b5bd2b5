import { readFileSync } from "node:fs";
import type { SecureContextOptions } from "node:tls";

export const SASL_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] as const;

export interface Address {
  host: string;
  port: number;
}

export interface Sasl {
  mechanism: (typeof SASL_MECHANISMS)[number];
  username?: string;
  secretFile: string;
  /** With it, `username` and the secret are an OAuth client's, which gets its tokens there. */
  tokenUrl?: string;
  scope?: string;
  extensions?: Record<string, string>;
}

/** How to reach Kafka. It holds only the paths of secrets, which are read at each use, so a rotation needs no restart. */
export interface KafkaSettings {
  bootstrap: Address[];
  clientId: string;
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  sasl?: Sasl;
}

export function tlsOptions({ tls }: KafkaSettings): SecureContextOptions | undefined {
  const read = (file: string | undefined): Buffer | undefined =>
    file === undefined ? file : readFileSync(file);
  return tls && { ca: read(tls.caFile), cert: read(tls.certFile), key: read(tls.keyFile) };
}

export const secretOf = ({ secretFile }: Sasl): string =>
  readFileSync(secretFile, "utf8").replace(/\r?\n$/, "");
