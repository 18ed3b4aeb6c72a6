# Lets `images:` reach the variable that tells `ugl submit` which image the steps run in.
images:
  - kind: Job
    path: spec/template/spec/containers/env/value
