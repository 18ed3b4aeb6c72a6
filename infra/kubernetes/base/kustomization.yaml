# An overlay adds the namespace, the image, the ConfigMap ugl-experiment and the bucket.
# The Secret ugl-secrets is made outside Git: see docs/gitops.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - postgres.yaml
  - redis.yaml
  - mlflow.yaml
  - feast.yaml
  - serve.yaml
  - admin.yaml
  - network.yaml
  - accounts.yaml
  - submit.yaml
labels:
  - pairs: {app.kubernetes.io/part-of: ugl}
    includeTemplates: true
configurations:
  - image-fields.yaml
configMapGenerator:
  - name: ugl-settings
    # Compiled pipelines refer to it by name.
    options: {disableNameSuffixHash: true}
    files: [feature_store.yaml, reader_store.yaml]
    literals:
      - MLFLOW_TRACKING_URI=http://ugl-mlflow:5000
      - FEAST_FS_YAML_FILE_PATH=/etc/ugl/feature_store.yaml
  - name: ugl-postgres
    literals:
      - databases.sql=CREATE DATABASE mlflow; CREATE DATABASE feast;
patches:
  - path: hardening.yaml
    target: {kind: Deployment|StatefulSet|Job}
