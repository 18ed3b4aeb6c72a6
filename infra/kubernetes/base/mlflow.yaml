apiVersion: v1
kind: Service
metadata:
  name: ugl-mlflow
spec:
  selector: {app.kubernetes.io/name: ugl-mlflow}
  ports:
    - {name: http, port: 5000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ugl-mlflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-mlflow}
  # Two releases of MLflow cannot share a database.
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-mlflow}
    spec:
      serviceAccountName: ugl-mlflow
      containers:
        - name: main
          image: ugl
          command:
            - sh
            - -ec
            # MLflow compares the whole Host header, port included.
            - |
              database=postgresql+psycopg://ugl@ugl-postgres:5432/mlflow
              public=$(echo "${UGL_MLFLOW_UI_URL:-http://localhost:5000}" | cut -d/ -f1-3)
              own=ugl-mlflow.$NAMESPACE
              mlflow db upgrade "$database"
              exec mlflow server --host=0.0.0.0 --port=5000 --workers=2 \
                --backend-store-uri="$database" --artifacts-destination="$UGL_STORAGE/mlflow" \
                --allowed-hosts="ugl-mlflow:5000,$own:5000,$own.svc:5000,$own.svc.cluster.local:5000,${public#*://},localhost:*,127.0.0.1:*" \
                --cors-allowed-origins="$public"
          envFrom:
            - configMapRef: {name: ugl-settings}
            - secretRef: {name: ugl-secrets}
          env:
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: POSTGRES_PASSWORD}}
          ports: [{containerPort: 5000}]
          startupProbe: {httpGet: {path: /health, port: 5000}, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /health, port: 5000}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /health, port: 5000}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi}
