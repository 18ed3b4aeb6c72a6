# PIPELINE DEFINITION
# Name: ugl-training
# Description: Train an encoder and a scorer for each task on a behaviour log, and serve those that beat their champion.
# Inputs:
#    config: str [Default: 'default']
#    encoder: str [Default: '']
#    events: list [Default: []]
#    items: str [Default: '']
#    labels: str [Default: '']
#    task: str [Default: '']
#    users: str [Default: '']
# Outputs:
#    evaluation: system.Artifact
#    publication: system.Artifact
#    registration: system.Artifact
components:
  comp-baselines:
    executorLabel: exec-baselines
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        matrix:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        models:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-choose:
    executorLabel: exec-choose
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        leader:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-encoder:
    dag:
      outputs:
        artifacts:
          encoders:
            artifactSelectors:
            - outputArtifactKey: encoders
              producerSubtask: choose
          judgement:
            artifactSelectors:
            - outputArtifactKey: judgement
              producerSubtask: judge
          ranker:
            artifactSelectors:
            - outputArtifactKey: ranker
              producerSubtask: top-items
          snapshot:
            artifactSelectors:
            - outputArtifactKey: snapshot
              producerSubtask: features
      tasks:
        choose:
          cachingOptions: {}
          componentRef:
            name: comp-choose
          dependentTasks:
          - probe
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              leader:
                taskOutputArtifact:
                  outputArtifactKey: leader
                  producerTask: probe
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Refit the winner
        features:
          cachingOptions: {}
          componentRef:
            name: comp-features
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Lifecycle features
        judge:
          cachingOptions: {}
          componentRef:
            name: comp-judge
          dependentTasks:
          - choose
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              encoders:
                taskOutputArtifact:
                  outputArtifactKey: encoders
                  producerTask: choose
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Judge the encoder
        pretrain:
          cachingOptions: {}
          componentRef:
            name: comp-pretrain
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
            parameters:
              candidate:
                runtimeValue:
                  constant: history-summary
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Pretrain history-summary
        probe:
          cachingOptions: {}
          componentRef:
            name: comp-probe
          dependentTasks:
          - pretrain
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              encoder:
                taskOutputArtifact:
                  outputArtifactKey: encoder
                  producerTask: pretrain
            parameters:
              candidate:
                runtimeValue:
                  constant: history-summary
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Probe history-summary
        top-items:
          cachingOptions: {}
          componentRef:
            name: comp-top-items
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Top items
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        encoders:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        judgement:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        ranker:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        snapshot:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        blended:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        control:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        judgement:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isOptional: true
        networks:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        ranker:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        trees:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        roc:
          artifactType:
            schemaTitle: system.ClassificationMetrics
            schemaVersion: 0.0.1
  comp-examples:
    executorLabel: exec-examples
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        matrix:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-features:
    executorLabel: exec-features
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        snapshot:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-finetune:
    executorLabel: exec-finetune
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        matrix:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        control:
          defaultValue: false
          isOptional: true
          parameterType: BOOLEAN
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        models:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-finetune-2:
    executorLabel: exec-finetune-2
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        matrix:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        control:
          defaultValue: false
          isOptional: true
          parameterType: BOOLEAN
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        models:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      artifacts:
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        candidates:
          defaultValue: []
          description: With `tasks` and `pretrains`, what the graph has branches for.
          isOptional: true
          parameterType: LIST
        config:
          defaultValue: default
          isOptional: true
          parameterType: STRING
        encoder:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        events:
          defaultValue: []
          isOptional: true
          parameterType: LIST
        gated:
          defaultValue: false
          description: Leave it to the component `gate` to fail on bad input.
          isOptional: true
          parameterType: BOOLEAN
        items:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        labels:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        pretrains:
          defaultValue: true
          isOptional: true
          parameterType: BOOLEAN
        run:
          defaultValue: ''
          description: Differs for every run, so that no cache key here or downstream
            can match an earlier run's.
          isOptional: true
          parameterType: STRING
        task:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        tasks:
          defaultValue: 1.0
          isOptional: true
          parameterType: NUMBER_INTEGER
        users:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-judge:
    executorLabel: exec-judge
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        judgement:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
  comp-pretrain:
    executorLabel: exec-pretrain
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-probe:
    executorLabel: exec-probe
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        earlier:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        leader:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-publish:
    executorLabel: exec-publish
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        registration:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        snapshot:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isOptional: true
    outputDefinitions:
      artifacts:
        publication:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        blended:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        earlier:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          isOptional: true
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        ranker:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
      parameters:
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        mlflow_run:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
        registration:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-scorer:
    executorLabel: exec-scorer
    inputDefinitions:
      artifacts:
        control:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        matrix:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        networks:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        trees:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        task:
          defaultValue: 0.0
          isOptional: true
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        blended:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-task:
    dag:
      outputs:
        artifacts:
          blended:
            artifactSelectors:
            - outputArtifactKey: blended
              producerSubtask: scorer
          evaluation:
            artifactSelectors:
            - outputArtifactKey: evaluation
              producerSubtask: evaluate
      tasks:
        baselines:
          cachingOptions: {}
          componentRef:
            name: comp-baselines
          dependentTasks:
          - examples
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              matrix:
                taskOutputArtifact:
                  outputArtifactKey: matrix
                  producerTask: examples
            parameters:
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Trees
        evaluate:
          cachingOptions: {}
          componentRef:
            name: comp-evaluate
          dependentTasks:
          - baselines
          - finetune
          - finetune-2
          - scorer
          inputs:
            artifacts:
              blended:
                taskOutputArtifact:
                  outputArtifactKey: blended
                  producerTask: scorer
              control:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: finetune-2
              dataset:
                componentInputArtifact: dataset
              encoders:
                componentInputArtifact: encoders
              judgement:
                componentInputArtifact: judgement
              networks:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: finetune
              ranker:
                componentInputArtifact: ranker
              trees:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: baselines
              validation:
                componentInputArtifact: validation
            parameters:
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Evaluate
        examples:
          cachingOptions: {}
          componentRef:
            name: comp-examples
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
            parameters:
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Examples
        finetune:
          cachingOptions: {}
          componentRef:
            name: comp-finetune
          dependentTasks:
          - examples
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              encoders:
                componentInputArtifact: encoders
              matrix:
                taskOutputArtifact:
                  outputArtifactKey: matrix
                  producerTask: examples
            parameters:
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Networks
        finetune-2:
          cachingOptions: {}
          componentRef:
            name: comp-finetune-2
          dependentTasks:
          - examples
          inputs:
            artifacts:
              dataset:
                componentInputArtifact: dataset
              encoders:
                componentInputArtifact: encoders
              matrix:
                taskOutputArtifact:
                  outputArtifactKey: matrix
                  producerTask: examples
            parameters:
              control:
                runtimeValue:
                  constant: true
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Control
        scorer:
          cachingOptions: {}
          componentRef:
            name: comp-scorer
          dependentTasks:
          - baselines
          - examples
          - finetune
          - finetune-2
          inputs:
            artifacts:
              control:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: finetune-2
              dataset:
                componentInputArtifact: dataset
              encoders:
                componentInputArtifact: encoders
              matrix:
                taskOutputArtifact:
                  outputArtifactKey: matrix
                  producerTask: examples
              networks:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: finetune
              trees:
                taskOutputArtifact:
                  outputArtifactKey: models
                  producerTask: baselines
            parameters:
              task:
                runtimeValue:
                  constant: 0.0
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 1
          taskInfo:
            name: Scorer
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        encoders:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        judgement:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        ranker:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        blended:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-top-items:
    executorLabel: exec-top-items
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        ranker:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-validate:
    executorLabel: exec-validate
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        gated:
          defaultValue: false
          isOptional: true
          parameterType: BOOLEAN
    outputDefinitions:
      artifacts:
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-baselines:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - baselines
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef baselines(dataset: Input[Dataset], matrix: Input[Dataset], models:\
          \ Output[Model], task: int = 0) -> None:\n    \"\"\"Fit boosted trees on\
          \ the features.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(\"Trees\", dataset, models, task)\
          \ as work:\n        if work.needed:\n            from ugl.steps.baselines\
          \ import baselines\n\n            baselines(work.data, work.config, Path(matrix.path),\
          \ work.out)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-choose:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - choose
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef choose(dataset: Input[Dataset], leader: Input[Model], encoders:\
          \ Output[Model]) -> None:\n    \"\"\"Pretrain the winning candidate again,\
          \ up to the test rows.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(\"Refit the winner\", dataset,\
          \ encoders, for_new_encoder=True) as work:\n        if work.needed:\n  \
          \          from ugl.steps.pretrain import choose\n\n            choose(work.data,\
          \ work.config, Path(leader.path), work.out, work.checkpoints)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    dataset: Input[Dataset],\n    validation: Input[Artifact],\n\
          \    trees: Input[Model],\n    networks: Input[Model],\n    blended: Input[Model],\n\
          \    evaluation: Output[Artifact],\n    metrics: Output[Metrics],\n    roc:\
          \ Output[ClassificationMetrics],\n    report: Output[HTML],\n    encoders:\
          \ Input[Model] = None,\n    judgement: Input[Artifact] = None,\n    control:\
          \ Input[Model] = None,\n    ranker: Input[Model] = None,\n    task: int\
          \ = 0,\n) -> None:\n    \"\"\"Measure a task's models on its test rows,\
          \ and decide whether its scorer replaces the champion.\"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.stage import folder_of, repeated\n\
          \    from ugl.components.views import show_evaluation\n\n    with repeated(\"\
          Evaluate\", dataset, evaluation, task) as work:\n        from ugl.steps.evaluate\
          \ import evaluate\n\n        fitted = [Path(models.path) for models in (blended,\
          \ networks, control, trees) if models is not None]\n        evaluate(\n\
          \            work.data,\n            work.config,\n            Path(validation.path),\n\
          \            folder_of(encoders),\n            folder_of(judgement),\n \
          \           fitted,\n            work.out,\n            folder_of(ranker),\n\
          \        )\n        show_evaluation(work.out, metrics, roc, report)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-examples:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - examples
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef examples(dataset: Input[Dataset], matrix: Output[Dataset], task:\
          \ int = 0) -> None:\n    \"\"\"Compute the point-in-time features of a task's\
          \ rows.\"\"\"\n    from ugl.components.stage import resumable\n\n    with\
          \ resumable(\"Examples\", dataset, matrix, task) as work:\n        if work.needed:\n\
          \            from ugl.steps.examples import examples\n\n            examples(work.data,\
          \ work.config, work.out)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-features:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - features
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef features(dataset: Input[Dataset], snapshot: Output[Dataset])\
          \ -> None:\n    \"\"\"Compute every user's lifecycle features as of the\
          \ end of the log.\"\"\"\n    from ugl.components.stage import resumable\n\
          \n    with resumable(\"Lifecycle features\", dataset, snapshot, for_new_encoder=True)\
          \ as work:\n        if work.needed:\n            from ugl.steps.features\
          \ import features\n\n            features(work.data, work.config, work.out)\n\
          \n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-finetune:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef finetune(\n    dataset: Input[Dataset],\n    matrix: Input[Dataset],\n\
          \    models: Output[Model],\n    encoders: Input[Model] = None,\n    task:\
          \ int = 0,\n    control: bool = False,\n) -> None:\n    \"\"\"Fit the encoder\
          \ under a head, and ADFM where the labels have an item. The control has\
          \ no pretraining.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import folder_of, resumable\n\n    with resumable(\"Control\" if control\
          \ else \"Networks\", dataset, models, task, for_new_encoder=control) as\
          \ work:\n        if work.needed:\n            from ugl.steps.finetune import\
          \ finetune\n\n            finetune(\n                work.data, work.config,\
          \ Path(matrix.path), folder_of(encoders), work.out, work.checkpoints, control\n\
          \            )\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-finetune-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finetune
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef finetune(\n    dataset: Input[Dataset],\n    matrix: Input[Dataset],\n\
          \    models: Output[Model],\n    encoders: Input[Model] = None,\n    task:\
          \ int = 0,\n    control: bool = False,\n) -> None:\n    \"\"\"Fit the encoder\
          \ under a head, and ADFM where the labels have an item. The control has\
          \ no pretraining.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import folder_of, resumable\n\n    with resumable(\"Control\" if control\
          \ else \"Networks\", dataset, models, task, for_new_encoder=control) as\
          \ work:\n        if work.needed:\n            from ugl.steps.finetune import\
          \ finetune\n\n            finetune(\n                work.data, work.config,\
          \ Path(matrix.path), folder_of(encoders), work.out, work.checkpoints, control\n\
          \            )\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-gate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gate(validation: Input[Artifact]) -> None:\n    \"\"\"Stop the\
          \ run, with the cause, if the data was refused.\"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.refusals import raise_deferred\n\
          \    from ugl.components.stage import stage\n\n    with stage(\"Gate\"):\n\
          \        raise_deferred(Path(validation.path))\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-ingest:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - ingest
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef ingest(\n    dataset: Output[Dataset],\n    events: list[str]\
          \ = [],  # noqa: B006 (KFP reads defaults from the signature)\n    labels:\
          \ str = \"\",\n    items: str = \"\",\n    users: str = \"\",\n    config:\
          \ str = \"default\",\n    task: str = \"\",\n    encoder: str = \"\",\n\
          \    candidates: list[str] = [],  # noqa: B006\n    tasks: int = 1,\n  \
          \  pretrains: bool = True,\n    run: str = \"\",\n    gated: bool = False,\n\
          ) -> None:\n    \"\"\"Check the config and the services, then read, split\
          \ and fingerprint the data. The dataset carries the config.\n\n    Args:\n\
          \        candidates: With `tasks` and `pretrains`, what the graph has branches\
          \ for.\n        run: Differs for every run, so that no cache key here or\
          \ downstream can match an earlier run's.\n        gated: Leave it to the\
          \ component `gate` to fail on bad input.\n    \"\"\"\n    from pathlib import\
          \ Path\n\n    from ugl.components.parameters import check_shape, resolve_config\n\
          \    from ugl.components.refusals import deferred\n    from ugl.components.stage\
          \ import CONFIG_FILE, stage\n\n    out = Path(dataset.path)\n    with stage(\"\
          Ingest\"), deferred(out, gated):\n        from ugl.data.sources import Sources\n\
          \        from ugl.steps.ingest import ingest\n        from ugl.steps.preflight\
          \ import preflight\n\n        settings = resolve_config(config, candidates)\n\
          \        sources = Sources.of(events, labels or None, items or None, users\
          \ or None, settings, task or None)\n        check_shape(list(sources.labels),\
          \ tasks, encoder, pretrains)\n        preflight()\n        ingest(sources,\
          \ settings, out, encoder)\n        (out / CONFIG_FILE).write_text(settings.model_dump_json(exclude_unset=True),\
          \ encoding=\"utf-8\")\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-judge:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - judge
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef judge(\n    dataset: Input[Dataset], encoders: Input[Model],\
          \ judgement: Output[Artifact], metrics: Output[Metrics]\n) -> None:\n  \
          \  \"\"\"Probe the encoder beside its controls and the champion, and decide\
          \ whether it replaces that.\"\"\"\n    from pathlib import Path\n\n    from\
          \ ugl.components.stage import repeated\n    from ugl.components.views import\
          \ show_judgement\n\n    with repeated(\"Judge the encoder\", dataset, judgement,\
          \ for_new_encoder=True) as work:\n        if work.needed:\n            from\
          \ ugl.steps.judge import judge\n\n            judge(work.data, work.config,\
          \ Path(encoders.path), work.out)\n            show_judgement(work.out, metrics)\n\
          \n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-pretrain:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - pretrain
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef pretrain(dataset: Input[Dataset], candidate: str, encoder: Output[Model])\
          \ -> None:\n    \"\"\"Pretrain one candidate's encoder on the log alone,\
          \ up to the validation rows.\"\"\"\n    from ugl.components.stage import\
          \ resumable\n\n    with resumable(f\"Pretrain {candidate}\", dataset, encoder,\
          \ for_new_encoder=True) as work:\n        if work.needed:\n            from\
          \ ugl.steps.pretrain import pretrain\n\n            pretrain(work.data,\
          \ work.config, candidate, work.out, work.checkpoints)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-probe:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - probe
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef probe(\n    dataset: Input[Dataset],\n    candidate: str,\n \
          \   encoder: Input[Model],\n    leader: Output[Model],\n    earlier: Input[Model]\
          \ = None,\n) -> None:\n    \"\"\"Judge one candidate frozen, and pass on\
          \ the better of it and the earlier leader.\"\"\"\n    from pathlib import\
          \ Path\n\n    from ugl.components.stage import folder_of, resumable\n\n\
          \    with resumable(f\"Probe {candidate}\", dataset, leader, for_new_encoder=True)\
          \ as work:\n        if work.needed:\n            from ugl.steps.pretrain\
          \ import probe\n\n            probe(work.data, Path(encoder.path), folder_of(earlier),\
          \ work.out)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-publish:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - publish
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef publish(\n    dataset: Input[Dataset],\n    registration: Input[Artifact],\n\
          \    publication: Output[Artifact],\n    summary: Output[Markdown],\n  \
          \  snapshot: Input[Dataset] = None,\n    encoders: Input[Model] = None,\n\
          ) -> None:\n    \"\"\"Make each model that won the champion, and load a\
          \ winning encoder's vectors into Feast.\"\"\"\n    from pathlib import Path\n\
          \n    from ugl.components.stage import folder_of, repeated\n    from ugl.components.views\
          \ import show_publication\n\n    with repeated(\"Publish\", dataset, publication)\
          \ as work:\n        from ugl.steps.publish import publish\n\n        publish(work.data,\
          \ work.config, folder_of(snapshot), folder_of(encoders), Path(registration.path),\
          \ work.out)\n        show_publication(work.out, Path(registration.path),\
          \ summary)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(\n    dataset: Input[Dataset],\n    blended: Input[Model],\n\
          \    evaluation: Input[Artifact],\n    registration: Output[Artifact],\n\
          \    mlflow_run: Output[Markdown],\n    encoders: Input[Model] = None,\n\
          \    earlier: Input[Artifact] = None,\n    ranker: Input[Model] = None,\n\
          \    task: int = 0,\n) -> None:\n    \"\"\"Record a task's run in MLflow\
          \ and register its scorer; for the main task, also the new encoder.\"\"\"\
          \n    from pathlib import Path\n\n    from ugl.components.stage import folder_of,\
          \ repeated\n    from ugl.components.views import show_registration\n\n \
          \   with repeated(\"Register\", dataset, registration, task) as work:\n\
          \        from ugl.steps.register import register\n\n        scorer = Path(blended.path)\n\
          \        register(\n            work.data,\n            work.config,\n \
          \           folder_of(encoders),\n            scorer,\n            Path(evaluation.path),\n\
          \            folder_of(earlier),\n            work.out,\n            folder_of(ranker),\n\
          \        )\n        show_registration(work.out, work.data.task.name, mlflow_run)\n\
          \n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-scorer:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - scorer
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef scorer(\n    dataset: Input[Dataset],\n    matrix: Input[Dataset],\n\
          \    trees: Input[Model],\n    networks: Input[Model],\n    blended: Output[Model],\n\
          \    encoders: Input[Model] = None,\n    control: Input[Model] = None,\n\
          \    task: int = 0,\n) -> None:\n    \"\"\"Blend the fitted models into\
          \ the task's scorer.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import folder_of, resumable\n\n    with resumable(\"Scorer\", dataset,\
          \ blended, task) as work:\n        if work.needed:\n            from ugl.steps.scorer\
          \ import scorer\n\n            fitted = [Path(trees.path), Path(networks.path)]\n\
          \            scorer(work.data, work.config, Path(matrix.path), folder_of(encoders),\
          \ fitted, folder_of(control), work.out)\n\n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-top-items:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - top_items
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef top_items(dataset: Input[Dataset], ranker: Output[Model]) ->\
          \ None:\n    \"\"\"Fit the ranker behind `ugl recommend`, and measure it\
          \ against the bestsellers.\"\"\"\n    from ugl.components.stage import resumable\n\
          \n    with resumable(\"Top items\", dataset, ranker, for_new_encoder=True)\
          \ as work:\n        if work.needed:\n            from ugl.steps.top_items\
          \ import top_items\n\n            top_items(work.data, work.config, work.out)\n\
          \n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-validate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - validate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef validate(dataset: Input[Dataset], validation: Output[Artifact],\
          \ report: Output[HTML], gated: bool = False) -> None:\n    \"\"\"Check every\
          \ row with Great Expectations. A failure stops the run: here, or if `gated`,\
          \ at the gate.\"\"\"\n    import shutil\n    from pathlib import Path\n\n\
          \    from ugl.components.refusals import deferred, pass_on\n    from ugl.components.stage\
          \ import resumable\n\n    if not pass_on(Path(dataset.path), Path(validation.path)):\n\
          \        with resumable(\"Validate\", dataset, validation) as work, deferred(work.out,\
          \ gated):\n            if work.needed:\n                from ugl.steps.validate\
          \ import validate\n\n                validate(work.data, work.config, work.out)\n\
          \    shutil.copyfile(Path(validation.path, \"validation.html\"), report.path)\n\
          \n"
        image: ugl:0.2.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
pipelineInfo:
  description: Train an encoder and a scorer for each task on a behaviour log, and
    serve those that beat their champion.
  displayName: 'ugl: train, judge and publish'
  name: ugl-training
root:
  dag:
    outputs:
      artifacts:
        evaluation:
          artifactSelectors:
          - outputArtifactKey: evaluation
            producerSubtask: task
        publication:
          artifactSelectors:
          - outputArtifactKey: publication
            producerSubtask: publish
        registration:
          artifactSelectors:
          - outputArtifactKey: registration
            producerSubtask: register
    tasks:
      encoder:
        cachingOptions: {}
        componentRef:
          name: comp-encoder
        dependentTasks:
        - gate
        - ingest
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
        taskInfo:
          name: Encoder
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - validate
        inputs:
          artifacts:
            validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
        taskInfo:
          name: Gate
      ingest:
        cachingOptions: {}
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            candidates:
              runtimeValue:
                constant:
                - history-summary
                - scratch
            config:
              componentInputParameter: config
            encoder:
              componentInputParameter: encoder
            events:
              componentInputParameter: events
            gated:
              runtimeValue:
                constant: true
            items:
              componentInputParameter: items
            labels:
              componentInputParameter: labels
            pretrains:
              runtimeValue:
                constant: true
            run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            task:
              componentInputParameter: task
            tasks:
              runtimeValue:
                constant: 1.0
            users:
              componentInputParameter: users
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 1
        taskInfo:
          name: Ingest
      publish:
        cachingOptions: {}
        componentRef:
          name: comp-publish
        dependentTasks:
        - encoder
        - ingest
        - register
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoders:
              taskOutputArtifact:
                outputArtifactKey: encoders
                producerTask: encoder
            registration:
              taskOutputArtifact:
                outputArtifactKey: registration
                producerTask: register
            snapshot:
              taskOutputArtifact:
                outputArtifactKey: snapshot
                producerTask: encoder
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 1
        taskInfo:
          name: Publish
      register:
        cachingOptions: {}
        componentRef:
          name: comp-register
        dependentTasks:
        - encoder
        - ingest
        - task
        inputs:
          artifacts:
            blended:
              taskOutputArtifact:
                outputArtifactKey: blended
                producerTask: task
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoders:
              taskOutputArtifact:
                outputArtifactKey: encoders
                producerTask: encoder
            evaluation:
              taskOutputArtifact:
                outputArtifactKey: evaluation
                producerTask: task
            ranker:
              taskOutputArtifact:
                outputArtifactKey: ranker
                producerTask: encoder
          parameters:
            task:
              runtimeValue:
                constant: 0.0
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 1
        taskInfo:
          name: Register
      task:
        cachingOptions: {}
        componentRef:
          name: comp-task
        dependentTasks:
        - encoder
        - gate
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoders:
              taskOutputArtifact:
                outputArtifactKey: encoders
                producerTask: encoder
            judgement:
              taskOutputArtifact:
                outputArtifactKey: judgement
                producerTask: encoder
            ranker:
              taskOutputArtifact:
                outputArtifactKey: ranker
                producerTask: encoder
            validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
        taskInfo:
          name: Task
      validate:
        cachingOptions: {}
        componentRef:
          name: comp-validate
        dependentTasks:
        - ingest
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
          parameters:
            gated:
              runtimeValue:
                constant: true
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 1
        taskInfo:
          name: Validate
  inputDefinitions:
    parameters:
      config:
        defaultValue: default
        description: A preset's name, the URI of a config file, or a config as JSON.
        isOptional: true
        parameterType: STRING
      encoder:
        defaultValue: ''
        description: '`champion` or a version number, to fit the tasks on that encoder.
          Leave empty to pretrain one.'
        isOptional: true
        parameterType: STRING
      events:
        defaultValue: []
        description: URIs or globs of the log. Leave empty for those that the config
          names, or else a simulated log.
        isOptional: true
        parameterType: LIST
      items:
        defaultValue: ''
        description: URI of the items' attributes, if any.
        isOptional: true
        parameterType: STRING
      labels:
        defaultValue: ''
        description: URI of the labels. Leave empty for those that the config names,
          or else to derive them from the log.
        isOptional: true
        parameterType: STRING
      task:
        defaultValue: ''
        description: The name of the main task. Leave empty for `default`.
        isOptional: true
        parameterType: STRING
      users:
        defaultValue: ''
        description: URI of the users' attributes, if any.
        isOptional: true
        parameterType: STRING
  outputDefinitions:
    artifacts:
      evaluation:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      publication:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      registration:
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
        exec-baselines:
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
        exec-choose:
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
        exec-evaluate:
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
        exec-examples:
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
        exec-features:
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
        exec-finetune:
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
        exec-finetune-2:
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
        exec-gate:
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
        exec-ingest:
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
        exec-judge:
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
        exec-pretrain:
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
        exec-probe:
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
        exec-publish:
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
        exec-register:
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
        exec-scorer:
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
        exec-top-items:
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
        exec-validate:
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
