/** `make up` */
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { LocalKafka } from "./kafka.ts";
import { LocalKubernetes } from "./kubernetes.ts";
import { LOCAL, POSTGRES_ENV, quoted } from "./local.ts";
import { MillraceProcess, PROGRAM, saslLogin } from "./millrace.ts";
import { LocalRegistry } from "./registry.ts";
import { BIN, tool } from "./tools.ts";

console.log("Starting Kafka and the Kubernetes API server");
mkdirSync(join(LOCAL, "bin"), { recursive: true });
const ownRegistry = new LocalRegistry(LOCAL);
const isRegistryNew = ownRegistry.pid === undefined;
const [kafka, kubernetes, registry] = await Promise.all([
  new LocalKafka(LOCAL).start(),
  new LocalKubernetes(LOCAL).start(),
  ownRegistry.pid !== undefined || process.env.REGISTRY ? ownRegistry.launch() : undefined,
]);
kubernetes.startControllers();

console.log("Starting Millrace");
const millrace = new MillraceProcess(LOCAL, "millrace");
// One that runs already has not been told of it.
if (registry && isRegistryNew) await millrace.stop();
await millrace.launch("all", {
  ...saslLogin(LOCAL, kafka.bootstrap("SASL"), "millrace"),
  kubeconfig: kubernetes.kubeconfig("all"),
  "state-dir": join(LOCAL, "state"),
  ...(await millrace.gatewayFlags()),
  ...(await millrace.advertiseFlags(kafka.brokers.length)),
  "schema-registry-url": registry?.url,
  "metadata-upstream": kafka.bootstrap(),
});
await millrace.untilReady();

writeFileSync(
  join(LOCAL, "bin/millrace"),
  `#!/bin/sh\nexec ${quoted(tool("node"))} ${quoted(PROGRAM)} "$@"\n`,
  { mode: 0o755 },
);
writeFileSync(
  join(LOCAL, "env"),
  `export PATH=${quoted(`${join(LOCAL, "bin")}:${BIN}`)}:"$PATH"
export KUBECONFIG=${quoted(kubernetes.kubeconfig())}
export KAFKA_BOOTSTRAP=${kafka.bootstrap()}
export KAFKA_SASL_BOOTSTRAP=${kafka.bootstrap("SASL")}
export MILLRACE_URL=http://${millrace.httpAddress}
export MILLRACE_TOKEN=${kubernetes.token()}
export MILLRACE_METADATA=${millrace.metadataAddress}
export METRICS_URL=${millrace.url}/metrics
${registry ? `export SCHEMA_REGISTRY_URL=${registry.url}\n` : ""}[ ! -f ${quoted(POSTGRES_ENV)} ] || . ${quoted(POSTGRES_ENV)}
`,
  { mode: 0o600 },
);
console.log(`The stack is up. To use it: . ${relative(".", join(LOCAL, "env"))}`);
