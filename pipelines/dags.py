"""The two DAGs. `ugl run`, `ugl compile` and `ugl submit` all build them here."""

from typing import NamedTuple

from kfp import dsl
from kfp.dsl.graph_component import GraphComponent

from ugl.components import data, release, training
from ugl.components.stage import config_parameter
from ugl.config import Config
from ugl.pipelines.deployment import Deployment

TRAINING = "ugl-training"
REFRESH = "ugl-refresh"
_GATHER_INPUTS = ("first", "second", "third", "fourth")


class Outcome(NamedTuple):
    evaluation: dsl.Artifact
    registration: dsl.Artifact
    publication: dsl.Artifact


def training_dag(settings: Config, deployment: Deployment) -> GraphComponent:
    """One branch a candidate, unrolled here: every KFP 2 backend can run a static graph."""
    step = deployment.place
    default_config = config_parameter(settings)

    @dsl.pipeline(name=TRAINING, pipeline_root=deployment.pipeline_root, display_name="ugl: train, judge and publish")
    def dag(
        events: list[str] = [],  # noqa: B006 (KFP reads defaults from the signature)
        labels: str = "",
        items: str = "",
        users: str = "",
        config: str = default_config,
    ) -> Outcome:
        """Train encoders and a scorer on a behaviour log, and serve them unless the champion is better.

        Args:
            events: URIs or globs of the log. Leave empty for those that the config names, or else a simulated log.
            labels: URI of the labels. Leave empty for those that the config names, or else to derive them from the log.
            items: URI of the items' attributes, if any.
            users: URI of the users' attributes, if any.
            config: A preset's name, the URI of a config file, or a config as JSON.
        """
        ingested = data.ingest(
            events=events,
            labels=labels,
            items=items,
            users=users,
            config=config,
            candidates=list(settings.candidates),
            run=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
        )
        dataset = step("Ingest", ingested).outputs["dataset"]
        validated = step("Validate", data.validate(dataset=dataset))
        snapshot = step("Lifecycle features", data.features(dataset=dataset)).after(validated).output
        trees = step("Counts and trees", training.baselines(dataset=dataset)).after(validated).output

        branches = []
        for name in settings.candidates:
            pretrained = training.pretrain(dataset=dataset, candidate=name).after(validated)
            encoder = step(f"Pretrain {name}", pretrained, trains=True).output
            tuned = training.finetune(dataset=dataset, candidate=name, encoder=encoder)
            branches.append(step(f"Fine-tune {name}", tuned, trains=True).output)
        while len(branches) > 1:
            gathered = training.gather(**dict(zip(_GATHER_INPUTS, branches, strict=False)))
            branches[: len(_GATHER_INPUTS)] = [step("Gather candidates", gathered).output]

        adfm = step("ADFM", training.adfm(dataset=dataset, candidates=branches[0]), trains=True).output
        fitted = {"dataset": dataset, "candidates": branches[0], "trees": trees, "adfm": adfm}
        bundles = step("Scorer", training.scorer(**fitted), trains=True).output
        evaluated = release.evaluate(**fitted, bundles=bundles, validation=validated.outputs["validation"])
        evaluation = step("Evaluate", evaluated).outputs["evaluation"]
        registered = release.register(**fitted, bundles=bundles, evaluation=evaluation)
        registration = step("Register", registered).outputs["registration"]
        published = release.publish(dataset=dataset, snapshot=snapshot, bundles=bundles, registration=registration)
        return Outcome(evaluation, registration, step("Publish", published).output)

    return dag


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


DAGS = {"training": training_dag, "refresh": refresh_dag}
