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
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-mlflow}
    spec:
      containers:
        - name: main
          image: ugl
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=postgresql+psycopg://ugl@ugl-postgres:5432/mlflow
            - --artifacts-destination=$(UGL_STORAGE)/mlflow
            # MLflow compares the whole Host header, port included.
            - --allowed-hosts=ugl-mlflow:5000,ugl-mlflow.$(NAMESPACE):5000,localhost:*,127.0.0.1:*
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
          startupProbe: {httpGet: {path: /health, port: 5000}, failureThreshold: 30}
          readinessProbe: {httpGet: {path: /health, port: 5000}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /health, port: 5000}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
