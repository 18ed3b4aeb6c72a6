apiVersion: v1
kind: Service
metadata:
  name: ugl-postgres
spec:
  selector: {app.kubernetes.io/name: ugl-postgres}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ugl-postgres
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-postgres}
  serviceName: ugl-postgres
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-postgres}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: main
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: ugl}
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: ugl-secrets, key: POSTGRES_PASSWORD}}
          ports: [{containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, --host=127.0.0.1, --username=ugl]}, timeoutSeconds: 5}
          startupProbe: {tcpSocket: {port: 5432}, failureThreshold: 30}
          livenessProbe: {tcpSocket: {port: 5432}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: first-start, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: first-start, configMap: {name: ugl-postgres}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
