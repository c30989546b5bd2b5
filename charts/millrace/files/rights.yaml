# The least that each role needs in Kubernetes: across the cluster, and in the release's own namespace.
operator:
  ClusterRole:
    - apiGroups: [millrace.dev]
      resources: [kafkanamespaces, materializedtopics, subscriptions]
      verbs: [list, watch, patch]
    - apiGroups: [millrace.dev]
      resources: [kafkanamespaces/status, materializedtopics/status, subscriptions/status]
      verbs: [patch]
    - apiGroups: [""]
      resources: [events]
      verbs: [create]
  Role:
    - apiGroups: [millrace.dev]
      resources: [kafkanamespaces]
      verbs: [create]
    - apiGroups: [""]
      resources: [configmaps]
      verbs: [get, list, watch, create, update, delete]
    # Kubernetes cannot limit a create to a name.
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [create]
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      resourceNames: [millrace-operator]
      verbs: [get, update]

# The operator, in each Kubernetes namespace of users.namespaces.
users:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update, delete]

worker:
  Role:
    - apiGroups: [""]
      resources: [configmaps]
      verbs: [list, watch]

gateway:
  ClusterRole:
    - apiGroups: [authentication.k8s.io]
      resources: [tokenreviews]
      verbs: [create]
    - apiGroups: [authorization.k8s.io]
      resources: [subjectaccessreviews]
      verbs: [create]
  Role:
    # It marks a Namespace before it deletes it, so that no sign-up inherits what that retains.
    - apiGroups: [millrace.dev]
      resources: [kafkanamespaces]
      verbs: [create, patch, delete]
    - apiGroups: [""]
      resources: [configmaps]
      verbs: [list, watch]
