apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ugl
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/ugl.git
    targetRevision: main
    path: infra/kubernetes/overlays/standalone
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 5}
