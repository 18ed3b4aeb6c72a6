"""Stores the new version's snapshot and, if the version won, serves it and makes it the champion.

Feast, MLflow and torch load inside the functions, so that the check before training stays quick.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.feature_repo.store_file import StoreFile
from ugl.schema.errors import UglError
from ugl.schema.evaluation import Registration
from ugl.steps.features import FEATURES_FILE


def check_services() -> None:
    if not (file := StoreFile.find()).is_unwritten and not file.is_local:
        from ugl.integrations.feast.publisher import check_stores

        check_stores(file)


def publish(dataset: Path, features: Path, scorer: Path, registration: Path, config: Config, out: Path) -> None:
    from ugl.integrations.champion import make_champion, publication
    from ugl.integrations.feast.publisher import publishing
    from ugl.integrations.feast.snapshots import Snapshot
    from ugl.integrations.mlflow.registry import Registry
    from ugl.models.user_encoder import UserEncoder
    from ugl.runtime.digest import digest

    data = Dataset(dataset)
    new = Registration.read(registration)
    registry = Registry()
    snapshot = Snapshot(new.version, data.manifest.as_of)
    with publishing() as publisher:
        publisher.snapshots.claim(new.version, digest(scorer / "encoder"))
        # A loser's is stored too, for `ugl promote`. One that exists may have been corrected by a refresh.
        if snapshot not in publisher.snapshots.find(new.version):
            vectors = data.log.map(partial(UserEncoder.load(scorer / "encoder").embed, as_of=snapshot.as_of))
            publisher.snapshots.save(snapshot, _side_by_side(features / FEATURES_FILE, vectors))

        champion = registry.champion()
        if new.promote and champion not in (new.decided_against, new.version):
            raise UglError(
                f"Version {champion} became the champion after version {new.version} was judged, so nothing was "
                f"changed. Run again to compare the two, or serve the new one with `ugl promote {new.version}`."
            )
        if new.promote:
            make_champion(publisher, registry, new.version, config.serving)
        elif champion and publisher.champions[:1] != [champion] and publisher.snapshots.find(champion):
            make_champion(publisher, registry, champion)
        publication(publisher, new.promote).write(out)


def _side_by_side(profiles: Path, vectors: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Both list the same users in the same order, in parts of other sizes."""
    batches = pq.ParquetFile(profiles).iter_batches()
    waiting = pq.read_schema(profiles).empty_table()
    for part in vectors:
        while len(waiting) < len(part):
            waiting = pa.concat_tables([waiting, pa.table(next(batches))])
        yield waiting[: len(part)].append_column("embedding", part["embedding"])
        waiting = waiting[len(part) :]
