# Sends the steps' shuffles, per-shard work and training to a Ray cluster. It needs the KubeRay operator.
# An overlay lists it under `components`, and sets UGL_RAY_STORAGE: see docs/scale.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - account.yaml
  - cluster.yaml
  - network.yaml
configMapGenerator:
  - name: ugl-settings
    behavior: merge
    literals:
      - UGL_RAY_ADDRESS=ray://ugl-ray-head-svc:10001
      - UGL_RAY_TRAINERS=2
  - name: ugl-ray-home
    options: {disableNameSuffixHash: true}
    literals:
      # Without this file the head asks the cloud's metadata service where it runs, even with usage statistics off.
      - ray_bootstrap_config.yaml={}
