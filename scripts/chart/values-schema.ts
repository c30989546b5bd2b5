/** The chart's values. Every object is strict, so that a misspelt value is an error rather than a default. */
import { z } from "zod";
import { DNS_LABEL, TOPIC_CHARACTERS } from "../../operator/api/fields.ts";
import { quotaSettings } from "../../operator/api/quotas.ts";
import { RIGHTS } from "../../operator/catalog/installation.ts";
import { SASL_MECHANISMS } from "../../operator/kafka/settings.ts";
import { LOG_LEVELS } from "../../operator/runtime/log.ts";

const object = z.strictObject;
const text = z.string();
const filled = text.min(1);
const flag = z.boolean();
const size = text.regex(/^[0-9]+(\.[0-9]+)?[MGT]i?$/);
const count = z.int32().min(0);
const port = z.int().min(1).max(65_535);
const strings = z.record(text, text);
const label = text.regex(DNS_LABEL).max(63);
/** The API server checks these. */
const kubernetes = z.looseObject({});
const list = z.array(kubernetes);

const ADDRESS = String.raw`(\[[0-9a-fA-F:.]+\]|[^\s:/,]+):[0-9]{1,5}`;
/** Empty passes, so that the template can say what is missing in better words. */
const addresses = text.regex(new RegExp(`^(${ADDRESS}(, *${ADDRESS})*)?$`));

const login = object({
  mechanism: z.enum(["None", "TLS", ...SASL_MECHANISMS]),
  ...{ secretName: text, username: text, principal: text.regex(/^([A-Za-z]+:.+)?$/) },
  ...{ passwordKey: filled, certificateKey: filled, privateKeyKey: filled, tokenKey: filled },
  tokenUrl: text.regex(/^(https?:\/\/[^@\s]+)?$/).optional(),
  ...{ scope: text.optional(), extensions: text.optional() },
});

const pod = object({
  ...{ labels: strings, annotations: strings, serviceAccountAnnotations: strings },
  ...{ extraEnv: list, extraVolumes: list, extraVolumeMounts: list },
  ...{ nodeSelector: strings, tolerations: list, affinity: kubernetes, topologySpreadConstraints: list },
  priorityClassName: text,
}).partial();

const workload = pod.extend({ resources: kubernetes.optional() });
const replicated = workload.extend({ replicas: count.nullish() });

const advertise = object({
  host: text.regex(/^(\[[0-9a-fA-F:.]+\]|[^\s:/,]*)$/),
  firstPort: port,
  ports: z.int().min(1).max(9999),
});

const values = object({
  kafka: object({
    bootstrap: addresses,
    tls: object({ enabled: flag, caSecretName: text, caKey: filled }),
    login,
  }),
  schemaRegistry: object({
    url: text.regex(/^(https?:\/\/[^@\s]+)?$/),
    tls: object({ caSecretName: text, caKey: filled, certificateSecretName: text }).partial(),
    login: object({ secretName: text, username: text, passwordKey: filled, tokenKey: filled }).partial(),
  })
    .partial()
    .optional(),
  sharedSubjects: z.array(text).optional(),
  image: object({
    repository: filled,
    tag: text,
    digest: text.regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
    pullSecrets: z.array(filled),
  }),
  installation: label,
  topicPrefix: text.regex(TOPIC_CHARACTERS),
  defaultNamespace: flag,
  foreignTopics: z.array(
    object({
      prefix: text,
      kubernetesNamespaces: z.array(label.or(z.literal("*"))),
      allow: z.array(z.enum(RIGHTS)).optional(),
    }),
  ),
  quotas: quotaSettings.optional(),
  allowWildcardPrincipal: flag.optional(),
  users: object({ namespaces: z.array(label), bootstrap: addresses, tls: flag.nullish() })
    .partial()
    .optional(),
  logLevel: z.enum(LOG_LEVELS),
  listenHost: text.regex(/^[0-9a-fA-F:.]+$/),
  operator: replicated,
  worker: replicated.extend({ kafkaLogin: login.partial() }),
  gateway: replicated.extend({
    enabled: flag,
    kafkaLogin: login.partial(),
    tokenAudience: text,
    strictEvents: flag.optional(),
    copies: z.strictObject({ size }).optional(),
    service: object({ type: z.enum(["ClusterIP", "NodePort", "LoadBalancer"]), annotations: strings }),
    http: object({ port, tlsSecretName: text }),
    metadata: object({
      enabled: flag,
      port,
      upstream: addresses,
      tlsSecretName: text,
      advertise: advertise.optional(),
    }),
  }),
  allInOne: workload.extend({ enabled: flag }),
  state: object({
    persistent: flag,
    size,
    storageClassName: text,
  }),
  pod,
  podSecurityContext: kubernetes,
  containerSecurityContext: kubernetes,
  podDisruptionBudget: object({ enabled: flag, maxUnavailable: count.or(text.regex(/^[0-9]+%$/)) }),
  crds: object({ install: flag }),
  rbac: object({ aggregate: flag }),
  monitoring: object({
    serviceMonitor: object({ enabled: flag, interval: text.regex(/^[0-9]+[sm]$/), labels: strings }),
    alerts: object({ enabled: flag, labels: strings, maxLag: z.int().min(0), disabled: z.array(filled) }),
    dashboard: object({ enabled: flag, labels: strings, annotations: strings }),
  }),
  networkPolicy: object({ enabled: flag, gatewayFrom: list, metricsFrom: list, egress: list }),
  // A parent chart passes the first, and may have the second as its condition.
  global: kubernetes.optional(),
  enabled: flag.optional(),
});

export const valuesSchema = (): object => z.toJSONSchema(values, { target: "draft-7" });
