# PIPELINE DEFINITION
# Name: ugl-training
# Description: Train encoders and a scorer on a behaviour log, and serve them unless the champion is better.
# Inputs:
#    config: str [Default: 'default']
#    events: list [Default: []]
#    items: str [Default: '']
#    labels: str [Default: '']
#    users: str [Default: '']
# Outputs:
#    evaluation: system.Artifact
#    publication: system.Artifact
#    registration: system.Artifact
components:
  comp-adfm:
    executorLabel: exec-adfm
    inputDefinitions:
      artifacts:
        candidates:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-baselines:
    executorLabel: exec-baselines
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        adfm:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        bundles:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        candidates:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        trees:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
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
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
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
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-finetune-3:
    executorLabel: exec-finetune-3
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-finetune-4:
    executorLabel: exec-finetune-4
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        encoder:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        candidate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-gather:
    executorLabel: exec-gather
    inputDefinitions:
      artifacts:
        first:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        fourth:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        second:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
        third:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
    outputDefinitions:
      artifacts:
        models:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        candidates:
          defaultValue: []
          isOptional: true
          parameterType: LIST
        config:
          defaultValue: default
          isOptional: true
          parameterType: STRING
        events:
          defaultValue: []
          isOptional: true
          parameterType: LIST
        items:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        labels:
          defaultValue: ''
          isOptional: true
          parameterType: STRING
        run:
          defaultValue: ''
          description: Differs for every run, so that no cache key here or downstream
            can match an earlier run's.
          isOptional: true
          parameterType: STRING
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
  comp-pretrain-2:
    executorLabel: exec-pretrain-2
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
  comp-pretrain-3:
    executorLabel: exec-pretrain-3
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
  comp-pretrain-4:
    executorLabel: exec-pretrain-4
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
  comp-publish:
    executorLabel: exec-publish
    inputDefinitions:
      artifacts:
        bundles:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        registration:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        snapshot:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        publication:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        adfm:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        bundles:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        candidates:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        trees:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
        adfm:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        candidates:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        trees:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        bundles:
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
    exec-adfm:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - adfm
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef adfm(dataset: Input[Dataset], candidates: Input[Model], model:\
          \ Output[Model]) -> None:\n    \"\"\"Fit ADFM on long histories, with the\
          \ winning encoder's vector as an input.\"\"\"\n    from ugl.components.stage\
          \ import result_folders, resumable\n\n    with resumable(\"ADFM\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.adfm\
          \ import adfm\n\n            adfm(work.dataset, work.config, result_folders(candidates),\
          \ work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
          \ *\n\ndef baselines(dataset: Input[Dataset], model: Output[Model]) -> None:\n\
          \    \"\"\"Fit boosted trees on point-in-time counts.\"\"\"\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(\"Counts and trees\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.baselines\
          \ import baselines\n\n            baselines(work.dataset, work.config, work.out)\n\
          \n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \    candidates: Input[Model],\n    trees: Input[Model],\n    adfm: Input[Model],\n\
          \    bundles: Input[Model],\n    evaluation: Output[Artifact],\n    metrics:\
          \ Output[Metrics],\n    roc: Output[ClassificationMetrics],\n    report:\
          \ Output[HTML],\n) -> None:\n    \"\"\"Measure every model on the test rows,\
          \ and decide whether the scorer replaces the champion.\"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.stage import repeated, result_folders\n\
          \    from ugl.components.views import show_evaluation\n\n    with repeated(\"\
          Evaluate\", dataset, evaluation) as work:\n        from ugl.steps.evaluate\
          \ import evaluate\n\n        results = result_folders(candidates, trees,\
          \ adfm)\n        evaluate(work.dataset, Path(validation.path), results,\
          \ Path(bundles.path), work.config, work.out)\n        show_evaluation(work.out,\
          \ metrics, roc, report)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \n    with resumable(\"Lifecycle features\", dataset, snapshot) as work:\n\
          \        if work.needed:\n            from ugl.steps.features import features\n\
          \n            features(work.dataset, work.config, work.out)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ *\n\ndef finetune(dataset: Input[Dataset], candidate: str, encoder: Input[Model],\
          \ model: Output[Model]) -> None:\n    \"\"\"Fit one pretrained encoder to\
          \ the labels.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(f\"Fine-tune {candidate}\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.finetune\
          \ import finetune\n\n            finetune(work.dataset, work.config, Path(encoder.path),\
          \ work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ *\n\ndef finetune(dataset: Input[Dataset], candidate: str, encoder: Input[Model],\
          \ model: Output[Model]) -> None:\n    \"\"\"Fit one pretrained encoder to\
          \ the labels.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(f\"Fine-tune {candidate}\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.finetune\
          \ import finetune\n\n            finetune(work.dataset, work.config, Path(encoder.path),\
          \ work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-finetune-3:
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
          \ *\n\ndef finetune(dataset: Input[Dataset], candidate: str, encoder: Input[Model],\
          \ model: Output[Model]) -> None:\n    \"\"\"Fit one pretrained encoder to\
          \ the labels.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(f\"Fine-tune {candidate}\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.finetune\
          \ import finetune\n\n            finetune(work.dataset, work.config, Path(encoder.path),\
          \ work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-finetune-4:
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
          \ *\n\ndef finetune(dataset: Input[Dataset], candidate: str, encoder: Input[Model],\
          \ model: Output[Model]) -> None:\n    \"\"\"Fit one pretrained encoder to\
          \ the labels.\"\"\"\n    from pathlib import Path\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(f\"Fine-tune {candidate}\", dataset,\
          \ model) as work:\n        if work.needed:\n            from ugl.steps.finetune\
          \ import finetune\n\n            finetune(work.dataset, work.config, Path(encoder.path),\
          \ work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-gather:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gather
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gather(\n    first: Input[Model],\n    models: Output[Model],\n\
          \    second: Input[Model] | None = None,\n    third: Input[Model] | None\
          \ = None,\n    fourth: Input[Model] | None = None,\n) -> None:\n    \"\"\
          \"Join branches into one artifact: KFP has no lists of artifacts outside\
          \ its loops.\"\"\"\n    import shutil\n\n    from ugl.components.stage import\
          \ result_folders, stage\n\n    with stage(\"Gather candidates\"):\n    \
          \    for position, folder in enumerate(result_folders(first, second, third,\
          \ fourth)):\n            shutil.copytree(folder, f\"{models.path}/{position:03}\"\
          )\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ str = \"default\",\n    candidates: list[str] = [],  # noqa: B006\n  \
          \  run: str = \"\",\n) -> None:\n    \"\"\"Check the config and the services,\
          \ then read, split and fingerprint the data. The dataset carries the config.\n\
          \n    Args:\n        run: Differs for every run, so that no cache key here\
          \ or downstream can match an earlier run's.\n    \"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.stage import CONFIG_FILE, resolve_config,\
          \ stage\n\n    with stage(\"Ingest\"):\n        from ugl.steps.ingest import\
          \ ingest\n        from ugl.steps.preflight import preflight\n\n        settings,\
          \ out = resolve_config(config, candidates), Path(dataset.path)\n       \
          \ preflight()\n        ingest(events, labels or None, items or None, users\
          \ or None, settings, out)\n        (out / CONFIG_FILE).write_text(settings.model_dump_json(exclude_unset=True),\
          \ encoding=\"utf-8\")\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ -> None:\n    \"\"\"Pretrain one candidate's encoder on the log alone.\"\
          \"\"\n    from ugl.components.stage import resumable\n\n    with resumable(f\"\
          Pretrain {candidate}\", dataset, encoder) as work:\n        if work.needed:\n\
          \            from ugl.steps.pretrain import pretrain\n\n            pretrain(work.dataset,\
          \ work.config, candidate, work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-pretrain-2:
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
          \ -> None:\n    \"\"\"Pretrain one candidate's encoder on the log alone.\"\
          \"\"\n    from ugl.components.stage import resumable\n\n    with resumable(f\"\
          Pretrain {candidate}\", dataset, encoder) as work:\n        if work.needed:\n\
          \            from ugl.steps.pretrain import pretrain\n\n            pretrain(work.dataset,\
          \ work.config, candidate, work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-pretrain-3:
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
          \ -> None:\n    \"\"\"Pretrain one candidate's encoder on the log alone.\"\
          \"\"\n    from ugl.components.stage import resumable\n\n    with resumable(f\"\
          Pretrain {candidate}\", dataset, encoder) as work:\n        if work.needed:\n\
          \            from ugl.steps.pretrain import pretrain\n\n            pretrain(work.dataset,\
          \ work.config, candidate, work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
    exec-pretrain-4:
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
          \ -> None:\n    \"\"\"Pretrain one candidate's encoder on the log alone.\"\
          \"\"\n    from ugl.components.stage import resumable\n\n    with resumable(f\"\
          Pretrain {candidate}\", dataset, encoder) as work:\n        if work.needed:\n\
          \            from ugl.steps.pretrain import pretrain\n\n            pretrain(work.dataset,\
          \ work.config, candidate, work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ *\n\ndef publish(\n    dataset: Input[Dataset],\n    snapshot: Input[Dataset],\n\
          \    bundles: Input[Model],\n    registration: Input[Artifact],\n    publication:\
          \ Output[Artifact],\n) -> None:\n    \"\"\"If the new version won, load\
          \ its vectors into Feast and make it the champion.\"\"\"\n    from pathlib\
          \ import Path\n\n    from ugl.components.stage import repeated\n\n    with\
          \ repeated(\"Publish\", dataset, publication) as work:\n        from ugl.steps.publish\
          \ import publish\n\n        publish(work.dataset, Path(snapshot.path), Path(bundles.path),\
          \ Path(registration.path), work.config, work.out)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ *\n\ndef register(\n    dataset: Input[Dataset],\n    candidates: Input[Model],\n\
          \    trees: Input[Model],\n    adfm: Input[Model],\n    bundles: Input[Model],\n\
          \    evaluation: Input[Artifact],\n    registration: Output[Artifact],\n\
          \    mlflow_run: Output[Markdown],\n) -> None:\n    \"\"\"Record the run\
          \ in MLflow, and register the encoder and the scorer under one version number.\"\
          \"\"\n    from pathlib import Path\n\n    from ugl.components.stage import\
          \ repeated, result_folders\n    from ugl.components.views import show_registration\n\
          \n    with repeated(\"Register\", dataset, registration) as work:\n    \
          \    from ugl.steps.register import register\n\n        results = result_folders(candidates,\
          \ trees, adfm)\n        register(work.dataset, results, Path(bundles.path),\
          \ Path(evaluation.path), work.config, work.out)\n        show_registration(work.out,\
          \ mlflow_run)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ *\n\ndef scorer(\n    dataset: Input[Dataset], candidates: Input[Model],\
          \ trees: Input[Model], adfm: Input[Model], bundles: Output[Model]\n) ->\
          \ None:\n    \"\"\"Choose the winning encoder, and join the fitted models\
          \ into one scorer.\"\"\"\n    from ugl.components.stage import result_folders,\
          \ resumable\n\n    with resumable(\"Scorer\", dataset, bundles) as work:\n\
          \        if work.needed:\n            from ugl.steps.scorer import scorer\n\
          \n            scorer(work.dataset, work.config, result_folders(candidates,\
          \ trees, adfm), work.out, work.checkpoints)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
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
          \ report: Output[HTML]) -> None:\n    \"\"\"Check every row with Great Expectations.\
          \ A failure stops the run.\"\"\"\n    import shutil\n\n    from ugl.components.stage\
          \ import resumable\n\n    with resumable(\"Validate\", dataset, validation)\
          \ as work:\n        if work.needed:\n            from ugl.steps.validate\
          \ import validate\n\n            validate(work.dataset, work.config, work.out)\n\
          \        shutil.copyfile(work.out / \"validation.html\", report.path)\n\n"
        image: ugl:0.1.0
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: '2'
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
pipelineInfo:
  description: Train encoders and a scorer on a behaviour log, and serve them unless
    the champion is better.
  displayName: 'ugl: train, judge and publish'
  name: ugl-training
root:
  dag:
    outputs:
      artifacts:
        evaluation:
          artifactSelectors:
          - outputArtifactKey: evaluation
            producerSubtask: evaluate
        publication:
          artifactSelectors:
          - outputArtifactKey: publication
            producerSubtask: publish
        registration:
          artifactSelectors:
          - outputArtifactKey: registration
            producerSubtask: register
    tasks:
      adfm:
        cachingOptions: {}
        componentRef:
          name: comp-adfm
        dependentTasks:
        - gather
        - ingest
        inputs:
          artifacts:
            candidates:
              taskOutputArtifact:
                outputArtifactKey: models
                producerTask: gather
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: ADFM
      baselines:
        cachingOptions: {}
        componentRef:
          name: comp-baselines
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Counts and trees
      evaluate:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate
        dependentTasks:
        - adfm
        - baselines
        - gather
        - ingest
        - scorer
        - validate
        inputs:
          artifacts:
            adfm:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: adfm
            bundles:
              taskOutputArtifact:
                outputArtifactKey: bundles
                producerTask: scorer
            candidates:
              taskOutputArtifact:
                outputArtifactKey: models
                producerTask: gather
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            trees:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: baselines
            validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Evaluate
      features:
        cachingOptions: {}
        componentRef:
          name: comp-features
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Lifecycle features
      finetune:
        cachingOptions: {}
        componentRef:
          name: comp-finetune
        dependentTasks:
        - ingest
        - pretrain
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoder:
              taskOutputArtifact:
                outputArtifactKey: encoder
                producerTask: pretrain
          parameters:
            candidate:
              runtimeValue:
                constant: ugl
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Fine-tune ugl
      finetune-2:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-2
        dependentTasks:
        - ingest
        - pretrain-2
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoder:
              taskOutputArtifact:
                outputArtifactKey: encoder
                producerTask: pretrain-2
          parameters:
            candidate:
              runtimeValue:
                constant: msdp
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Fine-tune msdp
      finetune-3:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-3
        dependentTasks:
        - ingest
        - pretrain-3
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoder:
              taskOutputArtifact:
                outputArtifactKey: encoder
                producerTask: pretrain-3
          parameters:
            candidate:
              runtimeValue:
                constant: ugl+msdp
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Fine-tune ugl+msdp
      finetune-4:
        cachingOptions: {}
        componentRef:
          name: comp-finetune-4
        dependentTasks:
        - ingest
        - pretrain-4
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            encoder:
              taskOutputArtifact:
                outputArtifactKey: encoder
                producerTask: pretrain-4
          parameters:
            candidate:
              runtimeValue:
                constant: scratch
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Fine-tune scratch
      gather:
        cachingOptions: {}
        componentRef:
          name: comp-gather
        dependentTasks:
        - finetune
        - finetune-2
        - finetune-3
        - finetune-4
        inputs:
          artifacts:
            first:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: finetune
            fourth:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: finetune-4
            second:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: finetune-2
            third:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: finetune-3
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Gather candidates
      ingest:
        cachingOptions: {}
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            candidates:
              runtimeValue:
                constant:
                - ugl
                - msdp
                - ugl+msdp
                - scratch
            config:
              componentInputParameter: config
            events:
              componentInputParameter: events
            items:
              componentInputParameter: items
            labels:
              componentInputParameter: labels
            run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            users:
              componentInputParameter: users
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Ingest
      pretrain:
        cachingOptions: {}
        componentRef:
          name: comp-pretrain
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
          parameters:
            candidate:
              runtimeValue:
                constant: ugl
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Pretrain ugl
      pretrain-2:
        cachingOptions: {}
        componentRef:
          name: comp-pretrain-2
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
          parameters:
            candidate:
              runtimeValue:
                constant: msdp
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Pretrain msdp
      pretrain-3:
        cachingOptions: {}
        componentRef:
          name: comp-pretrain-3
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
          parameters:
            candidate:
              runtimeValue:
                constant: ugl+msdp
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Pretrain ugl+msdp
      pretrain-4:
        cachingOptions: {}
        componentRef:
          name: comp-pretrain-4
        dependentTasks:
        - ingest
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
          parameters:
            candidate:
              runtimeValue:
                constant: scratch
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Pretrain scratch
      publish:
        cachingOptions: {}
        componentRef:
          name: comp-publish
        dependentTasks:
        - features
        - ingest
        - register
        - scorer
        inputs:
          artifacts:
            bundles:
              taskOutputArtifact:
                outputArtifactKey: bundles
                producerTask: scorer
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            registration:
              taskOutputArtifact:
                outputArtifactKey: registration
                producerTask: register
            snapshot:
              taskOutputArtifact:
                outputArtifactKey: snapshot
                producerTask: features
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Publish
      register:
        cachingOptions: {}
        componentRef:
          name: comp-register
        dependentTasks:
        - adfm
        - baselines
        - evaluate
        - gather
        - ingest
        - scorer
        inputs:
          artifacts:
            adfm:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: adfm
            bundles:
              taskOutputArtifact:
                outputArtifactKey: bundles
                producerTask: scorer
            candidates:
              taskOutputArtifact:
                outputArtifactKey: models
                producerTask: gather
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            evaluation:
              taskOutputArtifact:
                outputArtifactKey: evaluation
                producerTask: evaluate
            trees:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: baselines
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Register
      scorer:
        cachingOptions: {}
        componentRef:
          name: comp-scorer
        dependentTasks:
        - adfm
        - baselines
        - gather
        - ingest
        inputs:
          artifacts:
            adfm:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: adfm
            candidates:
              taskOutputArtifact:
                outputArtifactKey: models
                producerTask: gather
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: ingest
            trees:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: baselines
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 1
        taskInfo:
          name: Scorer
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
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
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
        exec-adfm:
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
        exec-finetune-3:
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
        exec-finetune-4:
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
        exec-gather:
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
        exec-pretrain-2:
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
        exec-pretrain-3:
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
        exec-pretrain-4:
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
