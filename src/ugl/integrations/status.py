"""What MLflow and Feast hold and serve. Reading it changes nothing."""

from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.mlflow.registry import ENCODER_METRIC, Registry
from ugl.schema.models import ENCODER, Model
from ugl.schema.status import FeatureStatus, ModelStatus, Status, VersionStatus


def read_status() -> Status:
    registry = Registry()
    tasks = {str(model.task): _model_status(registry, model) for model in registry.scorers()}
    return Status(encoder=_model_status(registry, ENCODER), tasks=tasks, features=_feature_status())


def _model_status(registry: Registry, model: Model) -> ModelStatus:
    champion = registry.champion(model)
    # An alias that was moved by hand is not in the history.
    latest = registry.history(model)[:1]
    since = next((entry.restored or entry.since for entry in latest if entry.version == champion), None)
    versions = [
        VersionStatus(
            version=version.number,
            registered=version.registered,
            auc=metrics.get("test_auc" if model.task else ENCODER_METRIC),
            gini=metrics.get("test_gini") if model.task else None,
            encoder_version=version.encoder if model.task else None,
        )
        for version in registry.versions(model)
        for metrics in [registry.metrics(version)]
    ]
    return ModelStatus(model=model.name, champion=champion, since=since, versions=versions)


def _feature_status() -> FeatureStatus | None:
    if StoreFile.find().is_unwritten:
        return None
    from ugl.integrations.feast.reads import served_snapshot

    if not (found := served_snapshot()):
        return None
    snapshots, served = found
    return FeatureStatus(encoder_version=served.version, as_of=served.as_of, users=snapshots.count(served))
