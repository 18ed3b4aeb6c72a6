apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ugl-ray
spec:
  rayVersion: 2.61.0
  # A new image must reach the nodes as it reaches the steps.
  upgradeStrategy: {type: Recreate}
  headGroupSpec:
    # The head only coordinates: a job outlives any worker, but not the head.
    rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
    template:
      metadata: &metadata
        labels: {sidecar.istio.io/inject: "false"}
      spec:
        serviceAccountName: ugl-ray
        automountServiceAccountToken: false
        enableServiceLinks: false
        securityContext: &pod-security
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        containers:
          - &node
            name: main
            # The steps' own image, since functions reach the workers by name.
            image: ugl
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: client, containerPort: 10001}
            envFrom:
              - configMapRef: {name: ugl-settings}
            env:
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # With gRPC's fork handlers, the process that the head starts for each client dies now and then.
              - {name: GRPC_ENABLE_FORK_SUPPORT, value: "0"}
              - {name: RAY_AUTH_MODE, value: token}
              - name: RAY_AUTH_TOKEN
                valueFrom: {secretKeyRef: {name: ugl-secrets, key: RAY_AUTH_TOKEN}}
              - name: AWS_ACCESS_KEY_ID
                valueFrom: {secretKeyRef: {name: ugl-secrets, key: AWS_ACCESS_KEY_ID, optional: true}}
              - name: AWS_SECRET_ACCESS_KEY
                valueFrom: {secretKeyRef: {name: ugl-secrets, key: AWS_SECRET_ACCESS_KEY, optional: true}}
              - name: AWS_SESSION_TOKEN
                valueFrom: {secretKeyRef: {name: ugl-secrets, key: AWS_SESSION_TOKEN, optional: true}}
            resources:
              requests: {cpu: "2", memory: 12Gi}
              limits: {cpu: "2", memory: 12Gi}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            volumeMounts:
              - {name: tmp, mountPath: /tmp}
              - {name: home, mountPath: /tmp/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
        volumes: &volumes
          - {name: tmp, emptyDir: {}}
          - {name: home, configMap: {name: ugl-ray-home}}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 64
      rayStartParams: {}
      template:
        metadata: *metadata
        spec:
          serviceAccountName: ugl-ray
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod-security
          containers: [*node]
          volumes: *volumes
