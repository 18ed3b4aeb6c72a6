apiVersion: v1
kind: Service
metadata:
  name: ugl-serve
spec:
  selector: {app.kubernetes.io/name: ugl-serve}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ugl-serve
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-serve}
  replicas: 2
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-serve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      containers:
        - name: main
          image: ugl
          command: [ugl, serve, --host=0.0.0.0, --port=8080]
          envFrom:
            - configMapRef: {name: ugl-settings}
          env:
            - {name: FEAST_FS_YAML_FILE_PATH, value: /etc/ugl/reader_store.yaml}
            - name: READER_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: READER_PASSWORD}}
            - name: MLFLOW_TRACKING_USERNAME
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: MLFLOW_TRACKING_USERNAME, optional: true}}
            - name: MLFLOW_TRACKING_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: MLFLOW_TRACKING_PASSWORD, optional: true}}
            - name: MLFLOW_TRACKING_TOKEN
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: MLFLOW_TRACKING_TOKEN, optional: true}}
          ports: [{containerPort: 8080}]
          # The first start compiles its kernels.
          startupProbe: {httpGet: {path: /, port: 8080}, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 8080}}
          # Requests still arrive until every node has dropped the pod from the Service.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/ugl}
      volumes:
        - {name: settings, configMap: {name: ugl-settings}}
