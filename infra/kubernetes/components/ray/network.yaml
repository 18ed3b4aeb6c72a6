# Whoever reaches Ray with its token can run code in it.
# Its nodes talk among themselves, and steps reach the client port alone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-ray
spec:
  podSelector:
    matchLabels: {ray.io/cluster: ugl-ray}
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: ugl-ray}
    - ports: [{port: 10001}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: ugl-step}
