"""Top items, look-alikes, and how good the champions still are. Each loads only what it needs."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from datetime import datetime
from typing import TYPE_CHECKING

import pyarrow as pa

from ugl.api.serving import Users, user_ids
from ugl.config.loading import ConfigSource, load_config
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER
from ugl.schema.serving import Quality
from ugl.schema.time import micros

if TYPE_CHECKING:
    from ugl.data.tables import TableSource

MAX_TOP = 1_000


def recommend(
    events: TableSource,
    top: int = 10,
    new: bool = False,
    as_of: str | datetime | None = None,
    *,
    users: Users | None = None,
    config: ConfigSource = None,
) -> pa.Table:
    """`user_id`, `rank`, `item_id` and `score` of each user's top items; with `new`, of those that they have not had.

    By default for every user of the log, as of its end. A user with no history gets what is popular then.
    """
    from ugl.data.budget import users_of
    from ugl.data.resolution import known_as_of, log_end
    from ugl.data.stored import load_table
    from ugl.data.tables import default_as_of, open_log, parse_time
    from ugl.encoding.bundle import BundleInfo
    from ugl.encoding.trained_reading import trained_reading
    from ugl.encoding.vocabulary import Vocabulary
    from ugl.evaluation.fitness import check_catalogue, check_log
    from ugl.integrations.mlflow.registry import Registry
    from ugl.scoring.top_items.ranker import TOP_ITEMS, ItemRanker
    from ugl.scoring.top_items.recommending import recommendations

    if not 1 <= top <= MAX_TOP:
        raise InputError(f"The number of top items must be from 1 to {MAX_TOP:,}, not {top}.")
    bundle = Registry().bundle(ENCODER)
    info = BundleInfo.read(bundle)
    settings = load_config(config)
    reading = trained_reading([bundle], settings.input).with_properties([])
    moment = None if as_of is None else parse_time(as_of, reading)
    stored = bundle.with_name(TOP_ITEMS)
    ranker = ItemRanker.read(stored) if stored.exists() else None
    with open_log(events, reading) as log:
        check_log(log, Vocabulary.read(bundle).model_copy(update={"properties": []}), info.resolution)
        moment = moment or log_end(default_as_of(log), info.resolution)
        if ranker and settings.serving.over(info.config.serving).min_user_share:
            check_catalogue(log, moment, ranker.users if micros(moment) >= ranker.cutoff else 0, ranker.horizon)
        asked = (
            users_of(log.read("user_id")).sort() if users is None else pa.array(user_ids(users), pa.string()).unique()
        )
        known = known_as_of(log, info.resolution, moment)
        return recommendations(
            ranker, known, load_table(bundle / "items.parquet"), asked, moment, top, new, info.config
        )


def similar(users: Users, top: int = 1000) -> pa.Table:
    """`user_id` and `similarity` of the other users whose served vectors are nearest to those of `users`."""
    from ugl.integrations.feast.look_alikes import look_alikes

    if top < 1 or not (seeds := user_ids(users)):
        raise InputError("Name at least one user, and ask for at least one look-alike.")
    return look_alikes(seeds, top)


def evaluate(
    events: TableSource, labels: TableSource | None = None, *, task: str | None = None, config: ConfigSource = None
) -> list[Quality]:
    """The champions on outcomes since their cutoffs, also logged to MLflow. With `labels` or `task`, one task."""
    from ugl.data.reading.attributes import label_reading
    from ugl.data.resolution import log_end, retimed_log
    from ugl.data.tables import default_as_of, open_log, parse_time, reported
    from ugl.encoding.bundle import BundleInfo
    from ugl.encoding.trained_reading import trained_reading
    from ugl.integrations.mlflow.registry import Registry
    from ugl.integrations.served import erased_users

    registry = Registry()
    is_one = task is not None or labels is not None
    models = [registry.scorer(task)] if is_one else [each for each in registry.scorers() if registry.champion(each)]
    has_encoder = not is_one and (registry.champion() is not None or not models)
    bundles = [registry.bundle(model) for model in (*models, *[ENCODER] * has_encoder)]
    settings = load_config(config)
    info = BundleInfo.read(bundles[0])
    reading = trained_reading(bundles, settings.input).without_users(erased_users())
    reading = reading.model_copy(update={"as_of": settings.input.as_of})
    with open_log(events, reading) as log:
        from ugl.scoring.scorer import Scorer
        from ugl.steps.monitor import encoder_quality, scorer_quality

        as_of = parse_time(reading.as_of, reading) if reading.as_of else log_end(default_as_of(log), info.resolution)
        found = [encoder_quality(registry, retimed_log(log, info.resolution), as_of)] if has_encoder else []
        for model, bundle in zip(models, bundles, strict=False):
            scorer = Scorer.load(bundle)
            trained = scorer.info.config
            rows = None
            if labels is not None and scorer.info.task:
                text = scorer.spec.text_of("labels")
                read, _ = label_reading(
                    labels, reading, as_of, trained.sample.max_rows, scorer.info.task.is_amount, text
                )
                rows = reported(read, labels)
            serving = settings.serving.over(trained.serving)
            found.append(scorer_quality(registry, registry.version(model), scorer, log, as_of, serving, rows))
    return found
