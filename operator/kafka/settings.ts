import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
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

export interface Trust {
  caFile?: string;
  /** Every `*.crt` in it is trusted. Strimzi has several while it replaces a CA. */
  caDir?: string;
}

/** How to reach Kafka. It holds only the paths of secrets, which are read at each use, so a rotation needs no restart. */
export interface KafkaSettings {
  bootstrap: Address[];
  clientId: string;
  tls?: Trust & { certFile?: string; keyFile?: string };
  sasl?: Sasl;
}

/** As PEM, or nothing for Node's own. */
export function trustedCas({ caFile, caDir }: Trust = {}): string | undefined {
  if ((caFile ?? caDir) === undefined) return undefined;
  const inDir = caDir ? globSync("*.crt", { cwd: caDir }).map((name) => join(caDir, name)) : [];
  const files = inDir.sort().concat(caFile ?? []);
  // Node would take an empty list for its own.
  if (files.length === 0) throw new Error(`${caDir} has no *.crt; put the CA's certificate there.`);
  return files.map((file) => readFileSync(file, "utf8")).join("\n");
}

export function tlsOptions({ tls }: KafkaSettings): SecureContextOptions | undefined {
  const read = (file: string | undefined): Buffer | undefined =>
    file === undefined ? file : readFileSync(file);
  return tls && { ca: trustedCas(tls), cert: read(tls.certFile), key: read(tls.keyFile) };
}

export const secretOf = ({ secretFile }: Sasl): string =>
  readFileSync(secretFile, "utf8").replace(/\r?\n$/, "");
