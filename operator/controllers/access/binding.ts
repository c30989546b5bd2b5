/** A user's Secret, in the layout of the Service Binding specification. */
import { randomBytes } from "node:crypto";
import { GROUP } from "../../api/kinds.ts";
import type { DeclaredUser } from "../../catalog/declare-namespace.ts";
import type { Secret } from "../../kube/secrets.ts";

/** It names the user that Millrace made the Secret for. */
const OWNER = `${GROUP}/user`;
const MECHANISM = "SCRAM-SHA-512";
/** Any other might need quoting in `client.properties`, or be weak. */
const PASSWORD = /^[0-9a-f]{48}$/;

/** How the users' clients reach Kafka. */
export interface Endpoint {
  bootstrap: string;
  tls: boolean;
  /** PEM, which may hold more than certificates. */
  readCa: () => string | undefined;
}

export const newPassword = (): string => randomBytes(24).toString("hex");

export const isFor = ({ metadata }: Secret, { kafkaName }: { kafkaName: string }): boolean =>
  metadata.annotations?.[OWNER] === kafkaName;

export const versionOf = ({ metadata }: Secret): string => `${metadata.uid} ${metadata.resourceVersion}`;

export function passwordIn(secret: Secret | undefined): string | undefined {
  const password = Buffer.from(secret?.data?.password ?? "", "base64").toString();
  return PASSWORD.test(password) ? password : undefined;
}

export function emptySecret({ secretName: name, kafkaName }: DeclaredUser): object {
  const labels = { "app.kubernetes.io/managed-by": "millrace" };
  return { metadata: { name, labels, annotations: { [OWNER]: kafkaName } }, type: "servicebinding.io/kafka" };
}

export function bindingOf(
  { kafkaName: user, name }: DeclaredUser,
  password: string,
  topics: string[],
  { bootstrap, tls, readCa }: Endpoint,
): Record<string, string> {
  const securityProtocol = tls ? "SASL_SSL" : "SASL_PLAINTEXT";
  const certificates = /-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----/g;
  const ca = tls ? readCa()?.match(certificates)?.join("\n") : undefined;
  const properties = {
    "bootstrap.servers": bootstrap,
    "security.protocol": securityProtocol,
    "sasl.mechanism": MECHANISM,
    "sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="${user}" password="${password}";`,
    ...(ca && {
      "ssl.truststore.type": "PEM",
      "ssl.truststore.certificates": ca.replaceAll(/\r?\n/g, "\\n"),
    }),
  };
  const fields = {
    ...{ type: "kafka", provider: "millrace", "bootstrap-servers": bootstrap },
    ...{ user, password, securityProtocol, saslMechanism: MECHANISM },
    ...{ groupPrefix: user.slice(0, -name.length), topics: topics.join() },
    ...(ca && { "ca.crt": `${ca}\n` }),
    "client.properties": Object.entries(properties)
      .map(([key, value]) => `${key}=${value}\n`)
      .join(""),
  };
  return Object.fromEntries(
    Object.entries(fields).map(([key, text]) => [key, Buffer.from(text).toString("base64")]),
  );
}
