# Starts a run only for a config, image and retrain counter that have none yet.
apiVersion: batch/v1
kind: Job
metadata:
  name: ugl-submit
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 12
  template:
    metadata:
      # It has a step's access to the services.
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
              python -c 'from ugl.steps.preflight import preflight; preflight()'
              exec ugl submit --config=/experiment/config.yaml --deployment=/experiment/deployment.yaml --image="$IMAGE"
          envFrom:
            - configMapRef: {name: ugl-settings}
            - secretRef: {name: ugl-secrets}
          env:
            - {name: IMAGE, value: ugl}
            - {name: KF_PIPELINES_ENDPOINT, value: "http://ml-pipeline.kubeflow:8888"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: experiment, mountPath: /experiment}
            - {name: settings, mountPath: /etc/ugl}
      volumes:
        - {name: settings, configMap: {name: ugl-settings}}
        - {name: experiment, configMap: {name: ugl-experiment}}
