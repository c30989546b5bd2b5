import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "@platformatic/kafka";

export const SASL_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] as const;

export interface Address {
  host: string;
  port: number;
}

/** How to reach Kafka. It holds the paths of secrets, never the secrets. */
export interface KafkaSettings {
  bootstrap: Address[];
  clientId: string;
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  sasl?: { mechanism: (typeof SASL_MECHANISMS)[number]; username?: string; secretFile: string };
}

/** The files are read for each connection and each new login, so a rotated secret needs no restart. */
export function connectionOptions({ tls, sasl }: KafkaSettings): ConnectionOptions {
  const read = (file: string | undefined): Buffer | undefined =>
    file === undefined ? file : readFileSync(file);
  const secret = (): string => String(read(sasl?.secretFile)).replace(/\r?\n$/, "");
  return {
    tls: tls && { ca: read(tls.caFile), cert: read(tls.certFile), key: read(tls.keyFile) },
    sasl: sasl && {
      mechanism: sasl.mechanism,
      username: sasl.username,
      password: secret,
      token: secret,
      authBytesValidator: sasl.mechanism === "OAUTHBEARER" ? refuseChallenge : undefined,
    },
  };
}

/** A broker answers a bad token with a challenge rather than an error, which the library takes for a login. */
function refuseChallenge(answer: Buffer, done: (error: Error | null, answer?: Buffer) => void): void {
  done(answer.length > 0 ? new Error("The token was refused.") : null, answer);
}
