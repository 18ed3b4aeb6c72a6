apiVersion: v1
kind: ServiceAccount
metadata:
  name: ugl-ray
