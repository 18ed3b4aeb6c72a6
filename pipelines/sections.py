"""Steps that the Kubeflow UI shows as one node, which opens. Drawn flat, the training DAG is too dense to read."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any, NamedTuple, cast

from kfp import dsl

Artifacts = Mapping[str, dsl.Artifact]
# Adds steps on some inputs, and returns their outputs. Those that need the dataset alone wait for the given task.
Section = Callable[[Artifacts, dsl.PipelineTask | None], Artifacts]


def artifact_tuple(names: Sequence[str]) -> Any:
    """The type by which KFP learns a pipeline's outputs."""
    return cast(Any, NamedTuple)("Outputs", [(name, dsl.Artifact) for name in names])


def folded(title: str, section: Section, inputs: Sequence[str], outputs: Sequence[str]) -> Section:
    """The same steps as a pipeline of their own. KFP cannot define one while it defines another, so do this first."""
    results = artifact_tuple(outputs)

    def steps(*given: dsl.Artifact) -> Any:
        made = section(dict(zip(inputs, given, strict=True)), None)
        return results(*(made[name] for name in outputs))

    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=dsl.Artifact) for name in inputs]
    cast(Any, steps).__signature__ = Signature(parameters, return_annotation=results)
    pipeline = dsl.pipeline(steps, name=title.partition(":")[0].lower())

    def add(given: Artifacts, checked: dsl.PipelineTask | None) -> Artifacts:
        return pipeline(**given).set_display_name(title).set_caching_options(False).after(checked).outputs

    return add
