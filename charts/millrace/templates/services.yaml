apiVersion: v1
kind: Service
metadata:
  {{- include "millrace.metadata" (list . "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "millrace.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8081, targetPort: health }
{{- if .Values.gateway.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "millrace.metadata" (list . "gateway") | nindent 2 }}
    app.kubernetes.io/component: gateway
  {{- with .Values.gateway.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "millrace.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "millrace.gatewayWorkload" . }}
  ports:
    {{- range $name, $listener := include "millrace.listeners" . | fromJson }}
    - name: {{ $name }}
      port: {{ $listener.port }}
      targetPort: {{ $name }}
      appProtocol: {{ if eq $name "metadata" }}tcp{{ else if $listener.tlsSecretName }}https{{ else }}http{{ end }}
    {{- end }}
    {{- range include "millrace.brokerPorts" . | fromJsonArray }}
    - { name: broker-{{ int . }}, port: {{ int . }}, targetPort: {{ int . }}, appProtocol: tcp }
    {{- end }}
{{- end }}
