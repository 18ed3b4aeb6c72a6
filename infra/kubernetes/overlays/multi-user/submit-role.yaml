# The KFP API asks Kubernetes about each of its requests. "jobs" are recurring runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ugl-submit
rules:
  - {apiGroups: [pipelines.kubeflow.org], resources: [experiments, pipelines], verbs: [create, list]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [runs], verbs: [create, list, terminate]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [jobs], verbs: [create, list, enable, disable]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ugl-submit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ugl-submit}
subjects:
  - {kind: ServiceAccount, name: ugl-submit}
