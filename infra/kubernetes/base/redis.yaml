apiVersion: v1
kind: Service
metadata:
  name: ugl-redis
spec:
  selector: {app.kubernetes.io/name: ugl-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ugl-redis
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-redis}
  serviceName: ugl-redis
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-redis}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: main
          image: redis:7.4
          # Past maxmemory, a publish fails and the version being served stays whole.
          args: [redis-server, --appendonly, "yes", --maxmemory, 3gb, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: REDIS_PASSWORD}}
          ports: [{containerPort: 6379}]
          readinessProbe: {exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 6379}}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
