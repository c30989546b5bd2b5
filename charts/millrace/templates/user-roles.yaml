apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "millrace.name" . }}-view
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces, materializedtopics, subscriptions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "millrace.name" . }}-edit
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces, materializedtopics, subscriptions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  {{- /* Nobody can grant a right that they lack, and a tenant's admin has to grant these to its applications. */}}
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces/ingest]
    verbs: [create]
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces/rows]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "millrace.name" . }}-ingest
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
rules:
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces/ingest]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "millrace.name" . }}-rows
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
rules:
  - apiGroups: [millrace.dev]
    resources: [kafkanamespaces/rows]
    verbs: [get]
