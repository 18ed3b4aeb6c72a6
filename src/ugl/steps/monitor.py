"""Measures champions on outcomes since their cutoff, and adds the figures to their runs in MLflow."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.serving import ServingConfig
from ugl.data.log import EventLog
from ugl.data.sampling import sampled
from ugl.data.shards.shard import compact
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.tasks.labelling import labels_since
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.bootstrap import UserBootstrap
from ugl.evaluation.fitness import check_log, check_rows
from ugl.evaluation.metrics import total_ratio
from ugl.evaluation.probes import Probes
from ugl.integrations.mlflow.registry import ENCODER_METRIC, Registry, Version
from ugl.schema.models import ENCODER
from ugl.schema.serving import Quality
from ugl.schema.time import DAY, micros
from ugl.scoring.coverage import check_coverage
from ugl.scoring.scorer import Scorer


def scorer_quality(
    registry: Registry,
    version: Version,
    scorer: Scorer,
    log: ShardedLog,
    as_of: datetime,
    serving: ServingConfig,
    labels: pa.Table | None = None,
) -> Quality:
    """Without `labels`, on those that the log gives."""
    info = scorer.info
    task = info.task
    assert task
    at_training = registry.metrics(version).get(f"test_{task.metric.lower()}")
    quality = Quality(task=info.task_name, version=version.number, metric=task.metric, at_training=at_training)
    check_log(log, scorer.encoder.vocabulary, info.resolution, scorer.spec.properties)
    rows = labels_since(log, task, info.config, info.cutoff, as_of, labels)
    if rows is None:
        return quality.model_copy(update={"reason": "the log does not give its labels. Give them with --labels."})
    if not len(rows):
        return quality.model_copy(update={"reason": f"no outcome has ended since its cutoff, {info.cutoff:%F}."})
    check_rows(log, rows, as_of)
    check_coverage(scorer, log, rows, serving)
    y = rows["label"].to_numpy()
    scores = scorer.score(log, rows.drop_columns("label"), serving=serving, as_tested=task.kind == "sampled_clicks")
    users = pc.rank(rows["user_id"], tiebreaker="dense").to_numpy()
    quality.now = UserBootstrap(y, users, info.config.promotion, is_amount=task.is_amount).auc(scores)
    quality.rows = len(rows)
    quality.total_ratio = total_ratio(y, scores)
    quality.reason = None if quality.now else "its rows are too few or too alike."
    _record(registry, version, quality, as_of)
    return quality


def encoder_quality(registry: Registry, log: ShardedLog, as_of: datetime) -> Quality:
    version = registry.version(ENCODER)
    encoder = UserEncoder.load(registry.bundle(ENCODER, version.number))
    config = encoder.info.config
    check_log(log, encoder.vocabulary, encoder.info.resolution)
    at_training = registry.metrics(version).get(ENCODER_METRIC)
    quality = Quality(task=None, version=version.number, metric="probe AUC", at_training=at_training)
    share = config.sample.max_events / len(log)
    population = EventLog.of(pa.concat_tables(compact(sampled(shard, share)) for shard in log))
    if not (probes := Probes.latest(population, encoder.items, micros(encoder.info.cutoff), micros(as_of))):
        return quality.model_copy(update={"reason": "the log after its cutoff is too short for probes."})
    scores = probes.scores(encoder.encode(encoder.coded(population), probes.rows))
    [quality.now] = probes.gains(scores, [None], config.promotion)
    quality.rows = len(probes.rows)
    quality.reason = None if quality.now else "its rows are too few or too alike."
    _record(registry, version, quality, as_of)
    return quality


def _record(registry: Registry, version: Version, quality: Quality, as_of: datetime) -> None:
    """A metric's step is the as-of time, in days since 1970."""
    if quality.now is None:
        return
    figures = {quality.metric.lower().replace(" ", "_"): quality.now.value, "total_ratio": quality.total_ratio}
    with registry.store.failures_explained():
        for name, value in figures.items():
            if value is not None:
                registry.store.client.log_metric(version.run_id, f"live_{name}", value, step=micros(as_of) // DAY)
