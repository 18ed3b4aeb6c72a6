"""Stores the new encoder's snapshot and each task's scores, and makes each model that won the champion.

Feast and torch load only for a run that has such values.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.continuity import missing_from
from ugl.integrations.champions import Champions, changing_champions
from ugl.integrations.served import known_log
from ugl.runtime.digest import digest
from ugl.schema.errors import UglError
from ugl.schema.evaluation import Registered, Registration
from ugl.schema.models import ENCODER, Model
from ugl.steps.encoders import encoder_bundle
from ugl.steps.features import FEATURES_FILE


def publish(
    data: Dataset, config: Config, features: Path | None, chosen: Path | None, registration: Path, out: Path
) -> None:
    new = Registration.read(registration)
    registered = {Model(task): scorer for task, scorer in new.scorers.items()} | (
        {ENCODER: new.encoder} if new.encoder else {}
    )
    main = Model(data.task.name)
    with changing_champions() as champions:
        if new.encoder and features:
            _store_run_snapshot(champions, new.encoder.version, data, encoder_bundle(data, chosen), features)
        as_of = _continued_as_of(champions, new, data, config)
        _store_run_scores(champions, new, data, as_of or data.manifest.as_of)
        winners = {model: entry.version for model, entry in registered.items() if entry.decision.promote}
        for model in winners:
            _check_champion(champions, model, registered[model])
        if ENCODER in winners and registered[ENCODER].decision.outcome != "replaces_simulated":
            _catch_up(champions, winners[ENCODER], data, config)
        if as_of:
            from ugl.steps.edition import publish_edition

            publish_edition(champions, data.log, as_of)
        moved = list(winners)
        if new.encoder and ENCODER not in winners and _keep_encoder(champions, data, new.encoder, main in winners):
            moved.append(ENCODER)
        champions.promote(winners, with_encoder=bool(new.encoder), config=config.serving, cause="its run")
        champions.publication(moved, main in winners, asks_feast=bool(new.encoder)).write(out)


def _continued_as_of(champions: Champions, new: Registration, data: Dataset, config: Config) -> datetime | None:
    """No earlier time than is served. None for a log that lacks some of what is."""
    from ugl.steps.edition import current_edition

    manifest = data.manifest
    if any(each.decision.outcome == "replaces_simulated" for each in new.scorers.values()):
        return manifest.as_of
    if manifest.missing or any(each.decision.outcome == "simulated" for each in new.scorers.values()):
        return None
    edition = current_edition(champions)
    known = known_log(champions.registry)
    served = max([manifest.as_of, *(each.as_of for each in (edition, known) if each)])
    if served == manifest.as_of:
        return served
    # A refresh may have come in between, or an earlier run have had a longer log.
    is_whole = known and known.as_of == served and not missing_from(data.log, served, known, config.serving)
    return served if is_whole and config.serving.min_user_share else None


def _store_run_scores(champions: Champions, new: Registration, data: Dataset, as_of: datetime) -> None:
    """A loser's too, for `ugl promote`."""
    for task in data.manifest.tasks:
        version = new.scorers[task.name].version
        if not (task.definition.has_item or champions.snapshots.of_task(task.name).find(version)):
            from ugl.scoring.scorer import Scorer
            from ugl.steps.scores import store_scores

            scorer = Scorer.load(champions.registry.bundle(Model(task.name), version))
            store_scores(champions, scorer, version, data.log, as_of)


def _check_champion(champions: Champions, model: Model, entry: Registered) -> None:
    champion = champions.registry.champion(model)
    if champion not in (entry.decision.champion, entry.version):
        command = model.promote_command(entry.version)
        raise UglError(
            f"Version {champion} of {model.name} became the champion after version {entry.version} was judged, so "
            f"nothing was changed. Run again to compare the two, or serve the new one with `{command}`."
        )


def _catch_up(champions: Champions, version: int, data: Dataset, config: Config) -> None:
    """A refresh may have served a later time than the end of this run's log."""
    from ugl.steps.refresh import store_snapshot

    known = known_log(champions.registry)
    latest = champions.publisher.snapshots.find(version)[-1]
    if not known or known.as_of <= latest.as_of or not config.serving.min_user_share:
        return
    if missing := missing_from(data.log, known.as_of, known, config.serving):
        raise UglError(
            f"Nothing was changed, since newer events were served during this run: {missing} To serve its models, use "
            f"`{ENCODER.promote_command(version)}` and then `ugl refresh`."
        )
    store_snapshot(champions, version, data.log, known.as_of)


def _store_run_snapshot(champions: Champions, version: int, data: Dataset, bundle: Path, features: Path) -> None:
    """A loser's is stored too, for `ugl promote`. One that exists may have been corrected by a refresh."""
    from ugl.encoding.user_encoder import UserEncoder
    from ugl.integrations.feast.snapshots import Snapshot

    snapshots = champions.publisher.snapshots
    snapshot = Snapshot(version, data.manifest.as_of)
    snapshots.claim(version, digest(bundle))
    if snapshot not in snapshots.find(version):
        vectors = data.log.map(partial(UserEncoder.load(bundle).embed, as_of=snapshot.as_of))
        snapshots.save(snapshot, _joined(features / FEATURES_FILE, vectors))


def _keep_encoder(champions: Champions, data: Dataset, loser: Registered, has_new_scorer: bool) -> bool:
    """The champion stays. Returns whether Feast changed: it follows the alias, and a newer log that won a task."""
    from ugl.steps.refresh import renew

    champion = champions.registry.champion()
    if champion is None or not champions.publisher.snapshots.find(champion):
        return False
    served = champions.publisher.served()
    is_whole = loser.decision.outcome in ("no_gain", "no_unseen_rows")
    if has_new_scorer and is_whole and served and served.as_of < data.manifest.as_of:
        renew(champions, data.log, data.manifest.as_of)
        return True
    if is_behind := not served or served.version != champion:
        champions.promote({ENCODER: champion}, cause="a run that followed the alias")
    return is_behind


def _joined(profiles: Path, vectors: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Both list the same users in the same order, in parts of other sizes."""
    batches = pq.ParquetFile(profiles).iter_batches()
    waiting = pq.read_schema(profiles).empty_table()
    mismatch = UglError(
        "The features and the vectors are not of the same users. Run `ugl clean --keep 0`, and try again."
    )
    for part in vectors:
        while len(waiting) < len(part) and (batch := next(batches, None)) is not None:
            waiting = pa.concat_tables([waiting, pa.table(batch)])
        if waiting["user_id"][: len(part)] != part["user_id"]:
            raise mismatch
        yield waiting[: len(part)].append_column("embedding", part["embedding"])
        waiting = waiting[len(part) :]
    if len(waiting) or next(batches, None) is not None:
        raise mismatch
