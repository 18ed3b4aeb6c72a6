# PIPELINE DEFINITION
# Name: ugl-refresh
# Description: Serve new features and vectors from the champion, without training.
# Inputs:
#    as_of: str [Default: '']
#    config: str [Default: 'default']
#    events: list [Default: []]
# Outputs:
#    Output: system.Artifact
components:
  comp-refresh:
    executorLabel: exec-refresh
    inputDefinitions:
      parameters:
        as_of:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        config:
          defaultValue: default
          isOptional: true
          parameterType: STRING
        events:
          defaultValue: []
          isOptional: true
          parameterType: LIST
        run:
          defaultValue: ''
          description: Differs for every run, so that no cache key can match an earlier
            run's.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        refreshed:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-refresh:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - refresh
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef refresh(\n    refreshed: Output[Artifact],\n    metrics: Output[Metrics],\n\
          \    summary: Output[Markdown],\n    events: list[str] = [],  # noqa: B006\
          \ (KFP reads defaults from the signature)\n    as_of: str = \"\",\n    config:\
          \ str = \"default\",\n    run: str = \"\",\n) -> None:\n    \"\"\"Serve\
          \ new features and vectors from the champion, and each task's scores; measure\
          \ drift and quality.\n\n    Args:\n        run: Differs for every run, so\
          \ that no cache key can match an earlier run's.\n    \"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.parameters import resolve_config\n\
          \    from ugl.components.stage import stage\n    from ugl.components.views\
          \ import show_refresh\n\n    with stage(\"Refresh\"):\n        from ugl.steps.refresh\
          \ import refresh\n\n        refresh(events, as_of or None, resolve_config(config),\
          \ Path(refreshed.path))\n        show_refresh(Path(refreshed.path), metrics,\
          \ summary)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
pipelineInfo:
  description: Serve new features and vectors from the champion, without training.
  displayName: 'ugl: refresh features and vectors'
  name: ugl-refresh
root:
  dag:
    outputs:
      artifacts:
        Output:
          artifactSelectors:
          - outputArtifactKey: refreshed
            producerSubtask: refresh
    tasks:
      refresh:
        cachingOptions: {}
        componentRef:
          name: comp-refresh
        inputs:
          parameters:
            as_of:
              componentInputParameter: as_of
            config:
              componentInputParameter: config
            events:
              componentInputParameter: events
            run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 1
        taskInfo:
          name: Refresh
  inputDefinitions:
    parameters:
      as_of:
        defaultValue: ''
        description: An ISO 8601 time. Leave empty for just after the last event.
        isOptional: true
        parameterType: STRING
      config:
        defaultValue: default
        description: A preset's name, the URI of a config file, or a config as JSON.
        isOptional: true
        parameterType: STRING
      events:
        defaultValue: []
        description: URIs or globs of the whole log. Leave empty for those that the
          config names.
        isOptional: true
        parameterType: LIST
  outputDefinitions:
    artifacts:
      Output:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-refresh:
          configMapAsEnv:
          - configMapName: ugl-settings
            configMapNameParameter:
              runtimeValue:
                constant: ugl-settings
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: FEAST_FS_YAML_FILE_PATH
              envVar: FEAST_FS_YAML_FILE_PATH
            - configMapKey: UGL_STORAGE
              envVar: UGL_STORAGE
            - configMapKey: UGL_PIPELINE_ROOT
              envVar: UGL_PIPELINE_ROOT
            - configMapKey: UGL_MLFLOW_UI_URL
              envVar: UGL_MLFLOW_UI_URL
            - configMapKey: UGL_RAY_ADDRESS
              envVar: UGL_RAY_ADDRESS
            - configMapKey: UGL_RAY_STORAGE
              envVar: UGL_RAY_STORAGE
            - configMapKey: UGL_RAY_TRAINERS
              envVar: UGL_RAY_TRAINERS
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            - configMapKey: AWS_EC2_METADATA_DISABLED
              envVar: AWS_EC2_METADATA_DISABLED
            - configMapKey: AWS_REGION
              envVar: AWS_REGION
            optional: true
          configMapAsVolume:
          - configMapName: ugl-settings
            configMapNameParameter:
              runtimeValue:
                constant: ugl-settings
            mountPath: /etc/ugl
            optional: true
          podMetadata:
            labels:
              app.kubernetes.io/name: ugl-step
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_SESSION_TOKEN
              secretKey: AWS_SESSION_TOKEN
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: POSTGRES_PASSWORD
              secretKey: POSTGRES_PASSWORD
            - envVar: RAY_AUTH_TOKEN
              secretKey: RAY_AUTH_TOKEN
            - envVar: REDIS_PASSWORD
              secretKey: REDIS_PASSWORD
            optional: true
            secretName: ugl-secrets
            secretNameParameter:
              runtimeValue:
                constant: ugl-secrets
          securityContext:
            runAsNonRoot: true
