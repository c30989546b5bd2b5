# Only kafka.bootstrap is required. docs/install.md explains the rest.

kafka:
  # host:port, or several with commas between them.
  bootstrap: ""
  tls:
    # On anyway with a CA or a client certificate.
    enabled: false
    # An existing Secret with the CA to trust, such as Strimzi's <cluster>-cluster-ca-cert.
    caSecretName: ""
    # "*.crt" trusts every key with that ending.
    caKey: ca.crt
  # The operator's login, and that of every role without one of its own.
  login:
    # None, TLS (a client certificate), PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.
    mechanism: None
    # An existing Secret. The default keys are those of a Strimzi KafkaUser's.
    secretName: ""
    passwordKey: password
    certificateKey: user.crt
    privateKeyKey: user.key
    tokenKey: token
    # For PLAIN and SCRAM, or an OAuth client's id. Defaults to the Secret's name.
    username: ""
    # With OAUTHBEARER, where that client gets its tokens. Its secret is under passwordKey.
    tokenUrl: ""
    scope: ""
    # For OAUTHBEARER, such as logicalCluster=lkc-1,identityPoolId=pool-1.
    extensions: ""
    # What Kafka calls a certificate's or a token's holder, such as User:CN=millrace.
    principal: ""

# For topics in Avro, Protobuf or JSON Schema. The operator and the workers use it.
schemaRegistry:
  # With Confluent's API. It may have a path.
  url: ""
  tls:
    # An existing Secret with the CA to trust.
    caSecretName: ""
    caKey: ca.crt
    # An existing Secret with a client's tls.crt and tls.key.
    certificateSecretName: ""
  login:
    # An existing Secret: with a username it has a password, and without one a bearer token.
    secretName: ""
    username: ""
    passwordKey: password
    tokenKey: token
# The registry's subjects that every topic may use beside its own, by prefix: [com.acme.].
sharedSubjects: []

image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: millrace
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of existing Secrets.
  pullSecrets: []

# These two are part of names in Kafka. Do not change them after the first install.
installation: default
topicPrefix: om_
# Create the Namespace default at start.
defaultNamespace: true
# Who else may use names that are not their own: [{prefix: pg., kubernetesNamespaces: [shop], allow: [Read, Adopt]}].
foreignTopics: []
# What each Kubernetes namespace may hold: {defaults: {topics: 100}, overrides: {shop: {topics: 500}}}.
quotas: {}
# Whether a Namespace's access may name User:*, which is everyone.
allowWildcardPrincipal: true
# The SCRAM logins that a Namespace's users ask for.
users:
  # The Kubernetes namespaces that may have them. In each, the operator gets a Role to read and write Secrets.
  namespaces: []
  # The listener that their Secrets name, and whether it has TLS. They default to those of kafka.
  bootstrap: ""
  tls: null
logLevel: info
# Use "::" in an IPv6 cluster.
listenHost: 0.0.0.0

# operator, worker, gateway and allInOne each also take the fields of `pod` below, and theirs win.
operator:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 512Mi }

worker:
  # null leaves the count to an autoscaler.
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 384Mi }
    limits: { memory: 1Gi }
  # A login of its own, with the fields of kafka.login. The operator grants it its rights.
  kafkaLogin: {}

gateway:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 512Mi }
  kafkaLogin: {}
  # Accept only tokens that were issued for this audience.
  tokenAudience: ""
  # Refuse every event that breaks CloudEvents 1.0, rather than take the harmless ones with a warning.
  strictEvents: false
  # Each pod's emptyDir for its copies of served tables, which it loads from Kafka when it starts.
  copies:
    size: 10Gi
  service:
    type: ClusterIP
    annotations: {}
  http:
    port: 8080
    # An existing Secret with tls.crt and tls.key. Without one, tokens cross the network in the clear.
    tlsSecretName: ""
  # The Metadata listener.
  metadata:
    enabled: false
    port: 9092
    # The brokers' listener that it relays to. Defaults to kafka.bootstrap.
    upstream: ""
    # Needed if, and only if, those brokers use TLS.
    tlsSecretName: ""
    # With a host, such as the Service's name, clients stay on the listener, and each broker gets a port there.
    advertise:
      host: ""
      firstPort: 9100
      # A broker's port is the first plus its id modulo this.
      ports: 16

# Every role in one pod, with kafka.login, in place of the three workloads above.
allInOne:
  enabled: false
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 1Gi }

# Each worker's volume for joins, windows and deduplication. It is a cache of changelogs in Kafka.
state:
  # false: an emptyDir, restored by each new pod. true: a StatefulSet with a claim for each pod.
  persistent: false
  size: 10Gi
  # Defaults to the cluster's default class.
  storageClassName: ""

pod:
  labels: {}
  annotations: {}
  serviceAccountAnnotations: {}
  # Any other setting, such as {name: MILLRACE_RESYNC_INTERVAL, value: 2m}. See docs/settings.md.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default a role's pods prefer different nodes.
  topologySpreadConstraints: []
  priorityClassName: ""

# Together these meet the restricted Pod Security profile. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

# One for each role with more than one pod.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

crds:
  # They are upgraded with the chart, and stay after an uninstall.
  install: true

rbac:
  # Add Millrace's kinds to the cluster's view, edit and admin roles.
  aggregate: true

monitoring:
  # These two need the Prometheus Operator's CRDs. The labels are for your Prometheus's selectors.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # Offsets behind, above which a pipeline that is not catching up is reported.
    maxLag: 10000
    # The names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
    annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers. The default is any pod in the cluster, and [] is nobody.
  gatewayFrom: [{ namespaceSelector: {} }]
  metricsFrom: [{ namespaceSelector: {} }]
  # Egress rules, which must reach DNS, the API server and every broker. [] leaves egress open.
  egress: []
