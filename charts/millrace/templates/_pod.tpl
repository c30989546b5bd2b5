{{/* Takes (list $ workload). */}}
{{- define "millrace.pod" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $secrets := include "millrace.secrets" . | fromJson -}}
{{- $works := has "worker" $workload.roles -}}
{{- $keeps := ne $workload.name "operator" -}}
{{- $overridden := list -}}
{{- range $workload.extraEnv }}{{ $overridden = append $overridden .name }}{{ end -}}
metadata:
  labels:
    {{- include "millrace.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $workload.name }}
    {{- with $workload.labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with $workload.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "millrace.name" $ }}-{{ $workload.name }}
  {{- /* A Service called millrace-something would add MILLRACE_ variables, and those are settings. */}}
  enableServiceLinks: false
  securityContext: {{- toYaml $.Values.podSecurityContext | nindent 4 }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- with get $workload $field }}{{ dict $field . | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  {{- if not $workload.topologySpreadConstraints }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "millrace.selector" $ | nindent 10 }}
          app.kubernetes.io/component: {{ $workload.name }}
  {{- end }}
  containers:
    - name: millrace
      image: {{ include "millrace.image" $ | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      args: [{{ $workload.name }}]
      env:
        {{- range $flag, $value := include "millrace.settings" . | fromJson }}
        {{- $variable := print "MILLRACE_" ($flag | upper | replace "-" "_") }}
        {{- if not (has $variable $overridden) }}
        - name: {{ $variable }}
          {{- /* Kubernetes would expand $(NAME), and turn $$ into $. */}}
          value: {{ $value | replace "$" "$$" | quote }}
        {{- end }}
        {{- end }}
        {{- with $workload.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - { name: health, containerPort: 8081 }
        {{- if has "gateway" $workload.roles }}
        {{- range $name, $listener := include "millrace.listeners" $ | fromJson }}
        - { name: {{ $name }}, containerPort: {{ $listener.containerPort }} }
        {{- end }}
        {{- end }}
      startupProbe:
        httpGet: { path: /healthz, port: health }
        periodSeconds: 2
        failureThreshold: 60
      readinessProbe:
        httpGet: { path: /readyz, port: health }
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: { path: /healthz, port: health }
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if eq $workload.name "gateway" }}
      {{- /* The Service goes on sending connections for a moment after a pod is told to stop. */}}
      lifecycle:
        preStop:
          sleep: { seconds: 5 }
      {{- end }}
      resources: {{- toYaml ($workload.resources | default dict) | nindent 8 }}
      securityContext: {{- toYaml $.Values.containerSecurityContext | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $keeps $secrets $workload.extraVolumeMounts }}
      volumeMounts:
        {{- if $keeps }}
        - { name: state, mountPath: /var/lib/millrace }
        {{- end }}
        {{- range $folder, $_ := $secrets }}
        - { name: {{ $folder }}, mountPath: /etc/millrace/{{ $folder }}, readOnly: true }
        {{- end }}
        {{- with $workload.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
  {{- $scratch := and $keeps (not (and $works $.Values.state.persistent)) }}
  {{- if or $scratch $secrets $workload.extraVolumes }}
  volumes:
    {{- if $scratch }}
    - name: state
      emptyDir: { sizeLimit: {{ ternary $.Values.state.size (dig "copies" "size" "10Gi" $.Values.gateway) $works }} }
    {{- end }}
    {{- range $folder, $secret := $secrets }}
    - name: {{ $folder }}
      secret:
        secretName: {{ quote $secret.name }}
        {{- with $secret.files }}
        items:
          {{- range $file, $key := . }}
          - { key: {{ quote $key }}, path: {{ $file }} }
          {{- end }}
        {{- end }}
    {{- end }}
    {{- with $workload.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- end }}
{{- end }}
