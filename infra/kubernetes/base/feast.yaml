apiVersion: v1
kind: Service
metadata:
  name: ugl-feast
spec:
  selector: {app.kubernetes.io/name: ugl-feast}
  ports:
    - {name: http, port: 6566}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ugl-feast
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-feast}
  replicas: 2
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-feast}
    spec:
      containers:
        - name: main
          image: ugl
          command: [feast, --chdir=/etc/ugl, serve, --host=0.0.0.0, --port=6566, --registry_ttl_sec=10, --no-access-log]
          envFrom:
            - configMapRef: {name: ugl-settings}
          env:
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: POSTGRES_PASSWORD}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: REDIS_PASSWORD}}
          ports: [{containerPort: 6566}]
          startupProbe: {httpGet: {path: /health, port: 6566}, failureThreshold: 30}
          readinessProbe: {httpGet: {path: /health, port: 6566}, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 6566}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/ugl}
      volumes:
        - {name: settings, configMap: {name: ugl-settings}}
