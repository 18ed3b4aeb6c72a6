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
          args:
            - redis-server
            - --appendonly
            - "yes"
            # Enough for about a million users. Past it, a publish fails and the version being served stays whole.
            - --maxmemory
            - 12gb
            - --requirepass
            - $(REDISCLI_AUTH)
            - --user
            - ugl_reader
            - "on"
            - ">$(READER_PASSWORD)"
            - ~*
            - +@read
            - +@connection
            - -@dangerous
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: REDIS_PASSWORD}}
            - name: READER_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: READER_PASSWORD}}
          ports: [{containerPort: 6379}]
          readinessProbe: {exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 6379}}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 16Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 32Gi}}
