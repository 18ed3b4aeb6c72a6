# An idle pod with a step's access, for commands: kubectl exec deployment/ugl-admin -- ugl rollback
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ugl-admin
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ugl-step, app.kubernetes.io/component: admin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ugl-step, app.kubernetes.io/component: admin}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: ugl
          command: [sleep, infinity]
          envFrom:
            - configMapRef: {name: ugl-settings}
            - secretRef: {name: ugl-secrets}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/ugl}
      volumes:
        - {name: settings, configMap: {name: ugl-settings}}
