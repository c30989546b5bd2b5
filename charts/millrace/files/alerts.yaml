# The chart fills in the words in capitals that follow a dollar sign. docs/operations.md says what to do about each alert.
- alert: MillraceNoLeader
  expr: absent(millrace_leader{job="$JOB"} == 1)
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: No Millrace operator leads.
    description: Edits are not applied and statuses are stale, while pipelines run on. Read the operator's log.

- alert: MillraceUnavailable
  expr: sum by (namespace, reason) (millrace_resources{job="$JOB", reason=~"NoWorker|KafkaUnavailable|KafkaDenied|StateUnavailable"}) > 0
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: Millrace lacks workers, Kafka or disk.
    description: "{{ $value }} resources are {{ $labels.reason }}. `kubectl get millrace -A -o wide` gives the remedy."

- alert: MillraceNoProgress
  expr: sum by (namespace, kind) (millrace_resources{job="$JOB", reason="NoProgress"}) > 0
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: Millrace pipelines have input waiting, and commit nothing.
    description: "{{ $value }} of kind {{ $labels.kind }} stand still. Unless they are restoring state, read the workers' logs."

- alert: MillraceWorkerNotReady
  expr: max by (namespace, pod) (millrace_worker_ready{job="$JOB"}) == 0
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: A Millrace worker can run nothing.
    description: "{{ $labels.pod }} has no catalog, no place in the group, or no pipeline that works. Its log says which."

- alert: MillraceResourceStalled
  expr: sum by (namespace, kind, reason) (millrace_resources{job="$JOB", reason=~"$STALLED"}) > 0
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: A Millrace resource needs a person.
    description: "{{ $value }} of kind {{ $labels.kind }} are {{ $labels.reason }}. `kubectl get millrace -A -o wide` gives the remedy."

- alert: MillraceResourceWaiting
  expr: sum by (namespace, kind, reason) (millrace_resources{job="$JOB", reason=~"$WAITING"}) > 0
  for: 1h
  labels: { severity: warning }
  annotations:
    summary: A Millrace resource has waited for an hour.
    description: "{{ $value }} of kind {{ $labels.kind }} are {{ $labels.reason }}. `kubectl get millrace -A -o wide` says for what."

- alert: MillracePipelineLagging
  expr: |
    sum by (namespace, pipeline) (millrace_pipeline_lag{job="$JOB"}) > $MAX_LAG
    and
    deriv((sum by (namespace, pipeline) (millrace_pipeline_lag{job="$JOB"}))[10m:1m]) >= 0
  for: 15m
  labels: { severity: warning }
  annotations:
    summary: A Millrace pipeline is behind, and is not catching up.
    description: "{{ $labels.pipeline }} is {{ $value }} offsets behind. If its status is Ready, add workers or CPU."

# increase() misses what a series holds when it first appears, as after a worker's first commit. Hence the `unless`.
- alert: MillraceDeadLetters
  expr: |
    sum by (namespace, pipeline) (
      (millrace_pipeline_records_dead_total{job="$JOB"} unless millrace_pipeline_records_dead_total{job="$JOB"} offset 15m)
      or increase(millrace_pipeline_records_dead_total{job="$JOB"}[15m])
    ) > 0
  labels: { severity: warning }
  annotations:
    summary: A Millrace pipeline writes dead letters.
    description: "{{ $labels.pipeline }} could not handle some records. They are in its Namespace's dead_letters topic."

- alert: MillraceRecordsLost
  expr: |
    sum by (namespace, pipeline) (
      (millrace_pipeline_records_lost_total{job="$JOB"} unless millrace_pipeline_records_lost_total{job="$JOB"} offset 1h)
      or increase(millrace_pipeline_records_lost_total{job="$JOB"}[1h])
    ) > 0
  labels: { severity: critical }
  annotations:
    summary: A source dropped records before Millrace read them.
    description: "{{ $labels.pipeline }} has a gap, whose range is in a dead letter. Raise the source's retention."

- alert: MillraceTransactionsFailing
  expr: sum by (namespace, pod) (rate(millrace_worker_transactions_total{job="$JOB", result="failed"}[5m])) > 0
  for: 15m
  labels: { severity: warning }
  annotations:
    summary: A Millrace worker keeps giving up transactions.
    description: "{{ $labels.pod }} repeats its work, and loses none. Read its log."

- alert: MillraceGatewayErrors
  expr: |
    sum by (namespace) (rate(millrace_gateway_requests_total{job="$JOB", status=~"5.."}[5m]))
      / sum by (namespace) (rate(millrace_gateway_requests_total{job="$JOB"}[5m])) > 0.05
  for: 10m
  labels: { severity: critical }
  annotations:
    summary: The Millrace gateway fails more than 5% of its requests.
    description: Clients must retry those events. The replies and the gateway's log say why.

- alert: MillraceBrokerWithoutPort
  expr: max by (namespace) (millrace_gateway_brokers_without_port{job="$JOB"}) > 0
  labels: { severity: critical }
  annotations:
    summary: Clients of the Metadata listener cannot reach a broker.
    description: Two brokers' ids fall on one advertised port. Raise gateway.metadata.advertise.ports.
