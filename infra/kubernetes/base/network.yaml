# Each service admits only its own clients. MLflow, Feast and `ugl serve` have no login, so these policies are their guard.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ugl-postgres}
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [ugl-step, ugl-mlflow, ugl-feast]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ugl-redis}
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [ugl-step, ugl-feast, ugl-serve]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-mlflow
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ugl-mlflow}
  ingress:
    - ports: [{port: 5000}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [ugl-step, ugl-serve]}
        # For an Ingress controller. Whoever reaches MLflow can change the champions.
        - namespaceSelector:
            matchLabels: {ugl-mlflow: allowed}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-feast
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ugl-feast}
  ingress:
    - ports: [{port: 6566}]
      from:
        - namespaceSelector:
            matchLabels: {ugl-features: allowed}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ugl-serve
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ugl-serve}
  ingress:
    - ports: [{port: 8080}]
      from:
        - namespaceSelector:
            matchLabels: {ugl-features: allowed}
