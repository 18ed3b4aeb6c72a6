apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: ugl
  namespace: flux-system
spec:
  url: https://git.example.com/ugl.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: ugl
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: ugl}
  path: ./infra/kubernetes/overlays/standalone
  interval: 10m
  prune: true
  wait: true
