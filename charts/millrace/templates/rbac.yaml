{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $release := include "millrace.name" . }}
{{- range $name, $workload := include "millrace.workloads" . | fromJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "millrace.metadata" (list $ $name) | nindent 2 }}
  {{- with $workload.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- range $role := $workload.roles }}
{{- range $kind, $rules := get $rights $role }}
{{- $metadata := include "millrace.metadata" (list $ $role) | fromYaml }}
{{- if eq $kind "ClusterRole" }}{{ $metadata = omit $metadata "namespace" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $release }}-{{ $name }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
{{- if has "operator" $workload.roles }}
{{- range ($.Values.users | default dict).namespaces | default list | uniq }}
{{- $metadata := set (include "millrace.metadata" (list $ "users") | fromYaml) "namespace" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rights.users | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $metadata.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $release }}-{{ $name }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
{{- end }}
