{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "millrace.metadata" (list $ "pods") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "millrace.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- /* A rule with no peers admits everyone, so an empty list must leave its rule out. */}}
  {{- $ingress := list }}
  {{- with .metricsFrom }}
  {{- $ingress = append $ingress (dict "from" . "ports" (list (dict "port" "health"))) }}
  {{- end }}
  {{- if and $.Values.gateway.enabled .gatewayFrom }}
  {{- $ports := list }}
  {{- range $name, $_ := include "millrace.listeners" $ | fromJson }}{{ $ports = append $ports (dict "port" $name) }}{{ end }}
  {{- range include "millrace.brokerPorts" $ | fromJsonArray }}{{ $ports = append $ports (dict "port" (int .)) }}{{ end }}
  {{- $ingress = append $ingress (dict "from" .gatewayFrom "ports" $ports) }}
  {{- end }}
  {{- with $ingress }}
  ingress: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
