# Runs on every sync, and starts a run only for a config, image and retrain counter that have none yet.
apiVersion: batch/v1
kind: Job
metadata:
  name: ugl-submit
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 8
  template:
    metadata:
      # It has a step's access to MLflow.
      labels: {app.kubernetes.io/name: ugl-step}
    spec:
      serviceAccountName: ugl-submit
      restartPolicy: Never
      containers:
        - name: main
          image: ugl
          command:
            - sh
            - -ec
            # Flux starts the Job beside the services, and the one run must not begin before they are up.
            - |
              python -c 'from urllib.request import urlopen; urlopen("http://ugl-mlflow:5000/health", timeout=10)'
              exec ugl submit --config=/experiment/config.yaml --deployment=/experiment/deployment.yaml --image="$IMAGE"
          env:
            - {name: IMAGE, value: ugl}
            - {name: KF_PIPELINES_ENDPOINT, value: "http://ml-pipeline.kubeflow:8888"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: experiment, mountPath: /experiment}
      volumes:
        - {name: experiment, configMap: {name: ugl-experiment}}
