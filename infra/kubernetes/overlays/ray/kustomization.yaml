apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - ../../base
components:
  - ../../components/ray
  - ../../components/restart
images:
  - name: ugl
    newTag: 0.2.0
configMapGenerator:
  - name: ugl-experiment
    files: [config.yaml, deployment.yaml]
  - name: ugl-settings
    behavior: merge
    literals:
      - UGL_STORAGE=s3://my-bucket/ugl
      - UGL_PIPELINE_ROOT=s3://my-bucket/ugl/runs
      - UGL_RAY_STORAGE=s3://my-bucket/ray
      - AWS_DEFAULT_REGION=us-east-1
      - AWS_REGION=us-east-1
