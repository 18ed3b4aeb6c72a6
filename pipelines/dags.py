"""The two DAGs. `ugl run`, `ugl compile`, `ugl submit`, the tests and the benchmarks all build them here."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from kfp import dsl
from kfp.dsl.graph_component import GraphComponent

from ugl.components import data, release
from ugl.components import encoder as encoding
from ugl.components import task as fitting
from ugl.components.parameters import config_parameter
from ugl.components.stage import task_title
from ugl.config import Config
from ugl.pipelines.deployment import Deployment
from ugl.schema.evaluation import SCRATCH
from ugl.schema.models import parse_encoder

TRAINING = "ugl-training"
REFRESH = "ugl-refresh"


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
    fields = [*map(evaluation_output, range(len(names))), "registration", "publication"]
    outputs = cast(Any, NamedTuple)("Outputs", [(name, dsl.Artifact) for name in fields])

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
            gated=deployment.gated,
        )
        dataset = deployment.place("Ingest", ingested).outputs["dataset"]
        checked = deployment.place("Validate", data.validate(dataset=dataset, gated=deployment.gated))
        validation = checked.outputs["validation"]
        if deployment.gated:
            checked = deployment.place("Gate", data.gate(validation=validation), retried=False)
        wiring = _Wiring(settings, deployment, names, dataset, validation, checked)
        if pretrains:
            wiring.add_encoder()
        evaluations = [wiring.add_task(position) for position in range(len(names))]
        return outputs(*evaluations, wiring.registered["earlier"], wiring.add_publish())

    return dag


@dataclass
class _Wiring:
    settings: Config
    deployment: Deployment
    names: list[str]
    dataset: dsl.Artifact
    validation: dsl.Artifact
    checked: dsl.PipelineTask
    # Optional inputs by name, which stay empty in a graph without the stage that makes them.
    encoders: dict[str, dsl.Artifact] = field(default_factory=dict)
    judgement: dict[str, dsl.Artifact] = field(default_factory=dict)
    ranker: dict[str, dsl.Artifact] = field(default_factory=dict)
    snapshot: dict[str, dsl.Artifact] = field(default_factory=dict)
    registered: dict[str, dsl.Artifact] = field(default_factory=dict)

    def step(self, title: str, component: Any, trains: bool = False, **inputs: Any) -> dsl.PipelineTask:
        return self.deployment.place(title, component(dataset=self.dataset, **inputs).after(self.checked), trains)

    def add_encoder(self) -> None:
        """KFP has no lists of artifacts outside its loops, so each probe passes the leader so far to the next."""
        self.snapshot["snapshot"] = self.step("Lifecycle features", data.features).output
        self.ranker["ranker"] = self.step("Top items", encoding.top_items).output
        leader: dict[str, dsl.Artifact] = {}
        for name in [name for name in self.settings.candidates if name != SCRATCH] or [SCRATCH]:
            pretrained = self.step(f"Pretrain {name}", encoding.pretrain, trains=True, candidate=name).output
            probed = self.step(f"Probe {name}", encoding.probe, candidate=name, encoder=pretrained, **leader)
            leader["earlier"] = probed.output
        chosen = self.step("Refit the winner", encoding.choose, trains=True, leader=leader["earlier"])
        self.encoders["encoders"] = chosen.output
        judged = self.step("Judge the encoder", encoding.judge, encoders=chosen.output)
        self.judgement["judgement"] = judged.outputs["judgement"]

    def add_task(self, position: int) -> dsl.Artifact:
        """Returns its evaluation."""

        def step(title: str, component: Any, **inputs: Any) -> dsl.PipelineTask:
            return self.step(task_title(title, self.names, position), component, task=position, **inputs)

        matrix = step("Examples", fitting.examples).output
        fitted = {
            "trees": step("Trees", fitting.baselines, matrix=matrix).output,
            "networks": step("Networks", fitting.finetune, trains=True, matrix=matrix, **self.encoders).output,
        }
        if self.encoders and SCRATCH in self.settings.candidates and len(self.settings.candidates) > 1:
            control = step("Control", fitting.finetune, trains=True, matrix=matrix, control=True, **self.encoders)
            fitted["control"] = control.output
        blended = step("Scorer", fitting.scorer, matrix=matrix, **fitted, **self.encoders).output
        scored = {"blended": blended, **self.encoders, **({} if position else self.ranker)}
        evaluated = step("Evaluate", release.evaluate, validation=self.validation, **fitted, **scored, **self.judgement)
        evaluation = evaluated.outputs["evaluation"]
        registered = step("Register", release.register, evaluation=evaluation, **scored, **self.registered)
        self.registered["earlier"] = registered.outputs["registration"]
        return evaluation

    def add_publish(self) -> dsl.Artifact:
        registration = self.registered["earlier"]
        published = self.step("Publish", release.publish, registration=registration, **self.snapshot, **self.encoders)
        return published.outputs["publication"]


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
