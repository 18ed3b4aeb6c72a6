apiVersion: batch/v1
kind: Job
metadata:
  name: ugl-submit
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - {name: KF_PIPELINES_SA_TOKEN_PATH, value: /var/run/secrets/kubeflow/pipelines/token}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubeflow/pipelines, readOnly: true}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: pipelines.kubeflow.org, expirationSeconds: 3600}
