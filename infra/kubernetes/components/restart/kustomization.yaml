# Restarts the servers when ugl-settings changes. That ConfigMap has a fixed name, since compiled pipelines refer to
# it, so they also mount a copy whose name follows the content. An overlay lists this last under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: ugl-settings-copy
    literals: [replaced=below]
replacements:
  - source: {kind: ConfigMap, name: ugl-settings, fieldPath: data}
    targets:
      - select: {kind: ConfigMap, name: ugl-settings-copy}
        fieldPaths: [data]
patches:
  - target: {kind: Deployment|Job}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: settings-copy, configMap: {name: ugl-settings-copy}}
