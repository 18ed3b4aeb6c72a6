apiVersion: v1
kind: ServiceAccount
metadata:
  name: ugl-submit
---
# For a cloud role that reaches the bucket, which the namespace's default account should not have.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ugl-mlflow
---
# Narrower than KFP's own account for steps. See `service_account` in docs/kubeflow.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ugl-runner
---
# What Argo's executor and KFP's driver and launcher need. The steps themselves never call Kubernetes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ugl-runner
rules:
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kfp-launcher], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [mlpipeline-minio-artifact], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ugl-runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ugl-runner}
subjects:
  - {kind: ServiceAccount, name: ugl-runner}
