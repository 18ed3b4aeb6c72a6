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
      initContainers:
        - name: reader-account
          image: ugl
          command: [python, -m, ugl.integrations.feast.reader_account]
          envFrom:
            - configMapRef: {name: ugl-settings}
          env:
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: POSTGRES_PASSWORD}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: REDIS_PASSWORD}}
            - name: READER_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: READER_PASSWORD}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/ugl}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: main
          image: ugl
          command:
            - feast
            - --chdir=/etc/ugl
            - --feature-store-yaml=/etc/ugl/reader_store.yaml
            - serve
            - --host=0.0.0.0
            - --port=6566
            - --registry_ttl_sec=10
            - --no-access-log
            # By default the one worker restarts every 1,000 requests, and look-ups wait for seconds.
            - --max-requests=0
            - --max-requests-jitter=0
          env:
            - name: READER_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: READER_PASSWORD}}
          ports: [{containerPort: 6566}]
          startupProbe: {httpGet: {path: /health, port: 6566}, failureThreshold: 30}
          readinessProbe: {httpGet: {path: /health, port: 6566}, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 6566}}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/ugl}
      volumes:
        - {name: settings, configMap: {name: ugl-settings}}
