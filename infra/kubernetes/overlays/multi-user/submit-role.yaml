# The KFP API asks Kubernetes about each of its requests. "jobs" are recurring runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ugl-submit
rules:
  - {apiGroups: [pipelines.kubeflow.org], resources: [experiments, pipelines], verbs: [create, get, list]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [runs], verbs: [create, list, terminate]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [jobs], verbs: [create, list, enable, disable]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [ugl-runner], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ugl-submit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ugl-submit}
subjects:
  - {kind: ServiceAccount, name: ugl-submit}
---
# From KFP 2.18 on, the controller that starts recurring runs needs this for a custom `service_account`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ugl-schedules
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [ugl-runner], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ugl-schedules
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ugl-schedules}
subjects:
  - {kind: ServiceAccount, name: ml-pipeline-scheduledworkflow, namespace: kubeflow}
