"""New features and vectors for every served version, and new scores for every task, with no training."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ugl.config import Config
from ugl.config.serving import ServingConfig
from ugl.data.log import EventLog
from ugl.data.resolution import known_as_of, log_end
from ugl.data.shards.shard import tally
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.tables import default_as_of, open_log, parse_time
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.trained_reading import trained_reading
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import Vocabulary
from ugl.evaluation.continuity import missing_from
from ugl.evaluation.drift import describe_log, measure_drift, recent
from ugl.evaluation.fitness import check_log
from ugl.integrations.champions import Champions, changing_champions
from ugl.integrations.feast.publisher import Publisher
from ugl.integrations.feast.snapshots import Snapshot
from ugl.integrations.mlflow.registry import Registry
from ugl.integrations.served import erased_users, known_log
from ugl.lifecycle.profile import profiles
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER
from ugl.schema.serving import Drift, Refresh
from ugl.schema.time import micros
from ugl.scoring.scorer import Scorer
from ugl.steps.edition import current_edition, publish_edition
from ugl.steps.monitor import scorer_quality
from ugl.steps.scores import store_scores

logger = logging.getLogger(__name__)


def refresh(events: list[str], as_of: str | None, config: Config, out: Path) -> None:
    """Everything is computed again from the whole log, so late events count and idle users age."""
    bundle = Registry().bundle(ENCODER)
    info = BundleInfo.read(bundle)
    inputs = trained_reading(_bundles_in_use(), config.input).without_users(erased_users())
    serving = config.serving.over(info.config.serving)
    if not (sources := events or [file.path for file in config.input.events]):
        raise InputError("Name the log to refresh from, with --events or input.events.")
    asked = parse_time(as_of, inputs) if as_of else None
    if asked and asked > datetime.now(UTC) + timedelta(days=1):
        raise InputError(f"The as-of time {asked:%Y-%m-%d} is in the future; no refresh before then could replace it.")

    with open_log(sources, inputs) as log, changing_champions() as champions:
        time = asked or min(log_end(default_as_of(log), info.resolution), datetime.now(UTC).replace(microsecond=0))
        check_log(log, Vocabulary.read(bundle), info.resolution)
        _check_continuity(champions, log, time, serving, is_asked=asked is not None)
        refreshed = renew(champions, log, time, serving)
        if refreshed.served:
            refreshed = _with_tasks(refreshed, champions, log, config.serving)
            if not (edition := current_edition(champions)) or edition.as_of <= time:
                publish_edition(champions, log, time)
        refreshed.write(out)


def _with_tasks(refreshed: Refresh, champions: Champions, log: ShardedLog, serving: ServingConfig) -> Refresh:
    """Serves each task's new scores, and measures it. One that cannot answer from this log does not stop the others."""
    registry = champions.registry
    sentences = [refreshed.sentence]
    for model in filter(registry.champion, registry.scorers()):
        version = registry.version(model)
        try:
            scorer = Scorer.load(registry.bundle(model, version.number))
            settings = serving.over(scorer.info.config.serving)
            quality = scorer_quality(registry, version, scorer, log, refreshed.as_of, settings)
            if (users := store_scores(champions, scorer, version.number, log, refreshed.as_of)) is not None:
                champions.promote({model: version.number}, False, settings, "a refresh that followed the alias")
                refreshed.scored[str(model.task)] = users
                sentences.append(f"Feast now serves the scores of the task {model.task} for {users:,} users.")
        except InputError as error:
            sentences.append(f"The task {model.task} keeps its old scores, and is not measured. {error}")
            continue
        refreshed.quality.append(quality)
        sentences += [quality.sentence] * (quality.now is not None)
    return refreshed.model_copy(update={"sentence": "\n".join(sentences)})


def _bundles_in_use() -> list[Path]:
    with changing_champions() as champions:
        registry = champions.registry
        pinned = [version for version in champions.publisher.pinned if registry.is_intact(ENCODER, version)]
        scorers = [(model, number) for model in registry.scorers() if (number := registry.champion(model))]
        intact = [registry.bundle(*each) for each in scorers if registry.is_intact(*each)]
        return [*(registry.bundle(ENCODER, version) for version in (None, *pinned)), *intact]


def renew(champions: Champions, log: ShardedLog, time: datetime, serving: ServingConfig | None = None) -> Refresh:
    """Without `serving`, with the settings that the champion was trained with."""
    publisher = champions.publisher
    champion = champions.registry.version(ENCODER).number
    snapshot = Snapshot(champion, time)
    bundle = champions.encoder_bundle(champion)
    serving = serving or BundleInfo.read(bundle).config.serving
    drift = _refresh_champion(publisher, bundle, snapshot, log)
    champions.promote({ENCODER: champion}, config=serving, cause="a refresh that followed the alias")
    for version in publisher.pinned[1:]:
        if lacking := set(BundleInfo.read(champions.encoder_bundle(version)).properties) - set(log.properties):
            logger.warning(
                "Version %d keeps its old values: it needs the event property %s.", version, listing(sorted(lacking))
            )
            continue
        store_snapshot(champions, version, log, time)
        publisher.pin(publisher.prepare(version, serving))
    publisher.retire(serving)
    return _report(publisher, snapshot, drift)


def store_snapshot(champions: Champions, version: int, log: ShardedLog, time: datetime) -> None:
    encoder = UserEncoder.load(champions.encoder_bundle(version))
    champions.publisher.snapshots.save(Snapshot(version, time), _served_parts(encoder, time, log))


def _refresh_champion(publisher: Publisher, bundle: Path, snapshot: Snapshot, log: ShardedLog) -> Drift:
    encoder = UserEncoder.load(bundle)
    time = snapshot.as_of
    stages = []

    def noting_stages() -> Iterator[pa.Table]:
        for part in _served_parts(encoder, time, log):
            stages.append(part.select(["stage", "tenure_days"]))
            yield part

    publisher.snapshots.save(snapshot, noting_stages())
    lately = tally((recent(shard, time)["item_id"] for shard in log.read("item_id", "ts")), "item_id")
    events = lately["events"].to_numpy()
    unknown = float(events[encoder.is_unknown(lately["item_id"])].sum() / max(events.sum(), 1))
    return measure_drift(describe_log(int(events.sum()), pa.concat_tables(stages)), encoder.info.reference, unknown)


def _check_continuity(
    champions: Champions, log: ShardedLog, time: datetime, serving: ServingConfig, is_asked: bool
) -> None:
    """Only a time that was asked for makes a backfill, or a stale export would pass for one."""
    if not any(pc.any(pc.less(shard["ts"], time)).as_py() for shard in log.read("ts")):
        raise InputError(f"The log has no event before {time:%Y-%m-%d %H:%M:%S} UTC.")
    known = known_log(champions.registry)
    if known and (missing := missing_from(log, time, known, serving, is_backfill=is_asked and time < known.as_of)):
        raise InputError(
            f"Nothing was changed: {missing} A refresh needs the whole log, not only the new events. If old events "
            "expire, set serving.retention_days. If the rest is meant to go, refresh once with "
            "serving.min_user_share: 0."
        )


def _served_parts(encoder: UserEncoder, as_of: datetime, log: ShardedLog) -> Iterator[pa.Table]:
    return known_as_of(log, encoder.info.resolution, as_of).map(partial(_served_values, encoder, as_of))


def _served_values(encoder: UserEncoder, as_of: datetime, events: pa.Table) -> pa.Table:
    """Before its cutoff an encoder knows the future, so a backfill gets no vectors there."""
    log = EventLog.of(events)
    rows = log.everyone(micros(as_of))
    vectors = encoder.vectors(log, rows) if as_of >= encoder.info.cutoff else pa.nulls(len(rows))
    return profiles(log, rows, encoder.info.config.lifecycle).append_column("embedding", vectors)


def _report(publisher: Publisher, snapshot: Snapshot, drift: Drift) -> Refresh:
    users = publisher.snapshots.count(snapshot)
    is_served = publisher.served() == snapshot
    what = f"{users:,} users as of {snapshot.as_of:%Y-%m-%d %H:%M:%S} UTC, with encoder version {snapshot.version}"
    sentences = [
        f"Feast now serves {what}." if is_served else f"Added {what}, to the history alone: Feast serves newer values.",
        f"Beside training: {drift.volume_ratio:.2f} times the daily events, {drift.unknown_item_share:.1%} of recent "
        f"events on unknown items, and the stage mix moved by {drift.stage_shift:.1%}.",
        *drift.warnings,
    ]
    return Refresh(
        as_of=snapshot.as_of,
        encoder_version=snapshot.version,
        users=users,
        served=is_served,
        drift=drift,
        sentence="\n".join(sentences),
    )
