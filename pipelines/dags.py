"""The two DAGs. `ugl run`, `ugl compile`, `ugl submit`, the tests and the benchmarks all build them here."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from kfp import dsl
from kfp.dsl.graph_component import GraphComponent

from ugl.components import data, release
from ugl.components import encoder as encoding
from ugl.components import task as fitting
from ugl.components.parameters import config_parameter
from ugl.components.stage import task_title
from ugl.config import Config
from ugl.pipelines.deployment import Deployment
from ugl.pipelines.sections import Artifacts, Section, artifact_tuple, folded
from ugl.schema.evaluation import SCRATCH
from ugl.schema.models import parse_encoder

TRAINING = "ugl-training"
REFRESH = "ugl-refresh"
_OF_ENCODER = ("encoders", "judgement", "ranker", "snapshot")


@dataclass(frozen=True)
class Request:
    """What shapes the training graph, beside the config. `task` and `encoder` are also the form's defaults."""

    task: str | None = None
    encoder: str | int | None = None
    has_labels: bool = False


def evaluation_output(position: int) -> str:
    return f"evaluation_{position + 1}" if position else "evaluation"


def training_dag(settings: Config, deployment: Deployment, request: Request | None = None) -> GraphComponent:
    """A branch for each candidate and each task, unrolled here: every KFP 2 backend can run a static graph."""
    request = request or Request()
    names = settings.task_names(request.task, request.has_labels)
    pretrains = request.encoder is None
    if request.encoder is not None:
        parse_encoder(request.encoder)
    default_config = config_parameter(settings)
    default_task = request.task or ""
    default_encoder = str(request.encoder or "")
    outputs = artifact_tuple([*map(evaluation_output, range(len(names))), "registration", "publication"])
    wiring = _Wiring(settings, deployment, names, pretrains)
    encoder_section = wiring.encoder_section()
    task_sections = [wiring.task_section(position) for position in range(len(names))]

    @dsl.pipeline(name=TRAINING, pipeline_root=deployment.pipeline_root, display_name="ugl: train, judge and publish")
    def dag(
        events: list[str] = [],  # noqa: B006 (KFP reads defaults from the signature)
        labels: str = "",
        items: str = "",
        users: str = "",
        config: str = default_config,
        task: str = default_task,
        encoder: str = default_encoder,
    ) -> outputs:  # type: ignore[valid-type]
        """Train an encoder and a scorer for each task on a behaviour log, and serve those that beat their champion.

        Args:
            events: URIs or globs of the log. Leave empty for those that the config names, or else a simulated log.
            labels: URI of the labels. Leave empty for those that the config names, or else to derive them from the log.
            items: URI of the items' attributes, if any.
            users: URI of the users' attributes, if any.
            config: A preset's name, the URI of a config file, or a config as JSON.
            task: The name of the main task. Leave empty for `default`.
            encoder: `champion` or a version number, to fit the tasks on that encoder. Leave empty to pretrain one.
        """
        ingested = data.ingest(
            events=events,
            labels=labels,
            items=items,
            users=users,
            config=config,
            task=task,
            encoder=encoder,
            candidates=list(settings.candidates) if pretrains else [],
            tasks=len(names),
            pretrains=pretrains,
            run=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
            gated=deployment.on_cluster,
        )
        dataset = deployment.place("Ingest", ingested).outputs["dataset"]
        checked = deployment.place("Validate", data.validate(dataset=dataset, gated=deployment.on_cluster))
        validation = checked.outputs["validation"]
        if deployment.on_cluster:
            checked = deployment.place("Gate", data.gate(validation=validation), retried=False)
        shared = {"dataset": dataset, "validation": validation}
        if pretrains:
            shared |= encoder_section({"dataset": dataset}, checked)
        evaluations = []
        registered: Artifacts = {}
        for position, section in enumerate(task_sections):
            fitted = section(_among(shared, *wiring.task_inputs(position)), checked)
            evaluations.append(fitted["evaluation"])
            registered = wiring.add_register(position, {**shared, **fitted, **registered})
        inputs = _among(shared, "dataset", "snapshot", "encoders")
        published = deployment.place("Publish", release.publish(registration=registered["earlier"], **inputs))
        return outputs(*evaluations, registered["earlier"], published.outputs["publication"])

    return dag


def _among(artifacts: Artifacts, *names: str) -> Artifacts:
    """A graph without the stage that makes an optional input leaves it empty."""
    return {name: artifacts[name] for name in names if name in artifacts}


@dataclass(frozen=True)
class _Wiring:
    settings: Config
    deployment: Deployment
    names: list[str]
    pretrains: bool

    def encoder_section(self) -> Section:
        if self.deployment.on_cluster and self.pretrains:
            return folded("Encoder", self._add_encoder, ["dataset"], _OF_ENCODER)
        return self._add_encoder

    def task_inputs(self, position: int) -> list[str]:
        """The main task's report also has the top items."""
        of_encoder = ["encoders", "judgement", *([] if position else ["ranker"])]
        return ["dataset", "validation", *(of_encoder if self.pretrains else [])]

    def task_section(self, position: int) -> Section:
        section = partial(self._add_task, position)
        if self.deployment.on_cluster:
            title = task_title("Task", self.names, position)
            return folded(title, section, self.task_inputs(position), ["blended", "evaluation"])
        return section

    def add_register(self, position: int, given: Artifacts) -> Artifacts:
        wanted = ("dataset", "blended", "evaluation", "encoders", "earlier", *([] if position else ["ranker"]))
        task = release.register(task=position, **_among(given, *wanted))
        self.deployment.place(task_title("Register", self.names, position), task)
        return {"earlier": task.outputs["registration"]}

    def _step(
        self,
        dataset: dsl.Artifact,
        checked: dsl.PipelineTask | None,
        title: str,
        component: Any,
        trains: bool = False,
        **inputs: Any,
    ) -> dsl.PipelineTask:
        task = self.deployment.place(title, component(dataset=dataset, **inputs), trains)
        return task.after(checked) if checked else task

    def _add_encoder(self, given: Artifacts, checked: dsl.PipelineTask | None) -> Artifacts:
        """KFP has no lists of artifacts outside its loops, so each probe passes the leader so far to the next."""
        step = partial(self._step, given["dataset"], checked)
        snapshot = step("Lifecycle features", data.features).output
        ranker = step("Top items", encoding.top_items).output
        leader: dict[str, dsl.Artifact] = {}
        for name in [name for name in self.settings.candidates if name != SCRATCH] or [SCRATCH]:
            pretrained = step(f"Pretrain {name}", encoding.pretrain, trains=True, candidate=name).output
            leader["earlier"] = step(
                f"Probe {name}", encoding.probe, candidate=name, encoder=pretrained, **leader
            ).output
        encoders = step("Refit the winner", encoding.choose, trains=True, leader=leader["earlier"]).output
        judgement = step("Judge the encoder", encoding.judge, encoders=encoders).outputs["judgement"]
        return {"encoders": encoders, "judgement": judgement, "ranker": ranker, "snapshot": snapshot}

    def _add_task(self, position: int, given: Artifacts, checked: dsl.PipelineTask | None) -> Artifacts:
        def step(title: str, component: Any, **inputs: Any) -> dsl.PipelineTask:
            title = task_title(title, self.names, position)
            return self._step(given["dataset"], checked, title, component, task=position, **inputs)

        encoders = _among(given, "encoders")
        matrix = step("Examples", fitting.examples).output
        fitted = {
            "trees": step("Trees", fitting.baselines, matrix=matrix).output,
            "networks": step("Networks", fitting.finetune, trains=True, matrix=matrix, **encoders).output,
        }
        if encoders and SCRATCH in self.settings.candidates and len(self.settings.candidates) > 1:
            control = step("Control", fitting.finetune, trains=True, matrix=matrix, control=True, **encoders)
            fitted["control"] = control.output
        blended = step("Scorer", fitting.scorer, matrix=matrix, **fitted, **encoders).output
        judged = _among(given, "validation", "encoders", "judgement", "ranker")
        evaluated = step("Evaluate", release.evaluate, blended=blended, **fitted, **judged)
        return {"blended": blended, "evaluation": evaluated.outputs["evaluation"]}


def refresh_dag(settings: Config, deployment: Deployment) -> GraphComponent:
    default_config = config_parameter(settings)

    @dsl.pipeline(
        name=REFRESH, pipeline_root=deployment.pipeline_root, display_name="ugl: refresh features and vectors"
    )
    def dag(events: list[str] = [], as_of: str = "", config: str = default_config) -> dsl.Artifact:  # noqa: B006
        """Serve new features and vectors from the champion, without training.

        Args:
            events: URIs or globs of the whole log. Leave empty for those that the config names.
            as_of: An ISO 8601 time. Leave empty for just after the last event.
            config: A preset's name, the URI of a config file, or a config as JSON.
        """
        refreshed = release.refresh(events=events, as_of=as_of, config=config, run=dsl.PIPELINE_JOB_ID_PLACEHOLDER)
        return deployment.place("Refresh", refreshed).outputs["refreshed"]

    return dag
