"""What is already served, for a new log or new labels to be held against."""

from ugl.encoding.bundle import BundleInfo
from ugl.evaluation.continuity import FIELDS, Known
from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.feast.failures import failures_explained
from ugl.integrations.feast.snapshots import Snapshots
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER, Model


def known_log(registry: Registry) -> Known | None:
    """From the champion's latest snapshot. An alias that was moved by hand does not make ugl forget."""
    if (file := StoreFile.find()).is_unwritten or (champion := registry.champion()) is None:
        return None
    versions = {champion, *(entry.version for entry in registry.history(ENCODER)[:1])}
    with failures_explained(file):
        snapshots = Snapshots(file.snapshots)
        if not (stored := [snapshot for snapshot in snapshots.find() if snapshot.version in versions]):
            return None
        latest = max(stored, key=lambda snapshot: snapshot.as_of)
        return Known.of(latest.as_of, snapshots.count(latest), snapshots.batches(latest, FIELDS))


def erased_users() -> frozenset[bytes]:
    if (file := StoreFile.find()).is_unwritten:
        return frozenset()
    with failures_explained(file):
        return Snapshots(file.snapshots).erased()


def champion_info(registry: Registry, model: Model) -> BundleInfo | None:
    """None if there is no champion, or it is damaged, which its own trial will tell."""
    try:
        return BundleInfo.read(registry.bundle(model)) if registry.champion(model) else None
    except InputError:
        return None
