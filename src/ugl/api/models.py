"""Using a registered model on new events, and browsing MLflow."""

import logging
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.loading import ConfigSource, load_config
from ugl.data.resolution import log_end
from ugl.data.span import default_as_of
from ugl.data.stored import stored_schema
from ugl.data.tables import TableSource, open_log, parse_time, read_attributes, read_rows
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.trained_reading import trained_reading
from ugl.encoding.vocabulary import Vocabulary
from ugl.evaluation.fitness import check_log, check_rows
from ugl.features.matrix import FeatureSpec
from ugl.integrations.mlflow.registry import Registry
from ugl.integrations.mlflow.ui import serve_ui
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER

logger = logging.getLogger(__name__)


def embed(
    events: TableSource,
    as_of: str | datetime | None = None,
    *,
    version: int | None = None,
    config: ConfigSource = None,
) -> pa.Table:
    """`user_id` and `embedding` for each user with an event before `as_of`, by default the end of the log.

    The encoder is the champion's unless `version` names another.
    """
    registry = Registry()
    bundle = registry.bundle(ENCODER, version)
    if version is None:
        _check_alias(registry)
    info = BundleInfo.read(bundle)
    reading = trained_reading([bundle], load_config(config).input)
    moment = None if as_of is None else parse_time(as_of, reading)
    with open_log(events, reading) as log:
        check_log(log, Vocabulary.read(bundle), info.resolution)
        from ugl.encoding.user_encoder import UserEncoder  # torch loads only once the input is known to be good

        return UserEncoder.load(bundle).embed_log(log, moment)


def predict(
    events: TableSource,
    rows: TableSource | None = None,
    *,
    items: TableSource | None = None,
    users: TableSource | None = None,
    explain: bool = False,
    task: str | None = None,
    version: int | None = None,
    config: ConfigSource = None,
) -> pa.Table:
    """`rows` in their order with a `score`, each from the events before its own time.

    Without `rows`, the task's whole population as of the log's end. `explain` adds `reasons`. The scorer is the
    task's champion unless `version` names another. With no `task`, it is `default` or the only one.
    """
    registry = Registry()
    bundle = registry.bundle(registry.scorer(task), version)
    info = BundleInfo.read(bundle)
    settings = load_config(config)
    reading = trained_reading([bundle], settings.input)
    serving = settings.serving.over(info.config.serving)
    spec = FeatureSpec.read(bundle)
    table = None if rows is None else read_rows(rows, reading, spec.text_of("labels"))
    item_table = (
        None if items is None else read_attributes(items, "item_id", reading, stored_schema(bundle / "items.parquet"))
    )
    user_table = None if users is None else read_attributes(users, "user_id", reading, spec.schema_of("users"))
    with open_log(events, reading) as log:
        check_log(log, Vocabulary.read(bundle), info.resolution, spec.properties)
        whole_until = parse_time(settings.input.as_of, reading) if settings.input.as_of else None
        if table is not None:
            check_rows(log, table, whole_until)
        from ugl.scoring.coverage import check_coverage
        from ugl.scoring.everyone import everyone
        from ugl.scoring.scorer import Scorer

        scorer = Scorer.load(bundle)
        if table is None:
            as_of = whole_until or log_end(default_as_of(log), info.resolution)
            table = pa.concat_tables(everyone(scorer, log, as_of))
            logger.info("As of %s, the task's population has %s rows.", f"{as_of:%F %T} UTC", f"{len(table):,}")
        check_coverage(scorer, log, table, serving)
        if seen := pc.less(table["ts"], scorer.info.cutoff).to_numpy().sum():
            notice = "%d rows lie before the model's training cutoff, %s: their scores are no test of it."
            logger.info(notice, seen, scorer.info.cutoff.isoformat(timespec="seconds"))
        answers = scorer.answer(log, table, item_table, user_table, serving, explain=explain)
    table = table.drop_columns("ts") if rows is None else table
    for name, column in zip(answers.column_names, answers.columns, strict=True):
        table = _make_room(table, name).append_column(name, column)
    return table


def ui(port: int = 5000) -> None:
    """Serves the MLflow UI on 127.0.0.1 until interrupted."""
    serve_ui(Registry().store, port)


def _check_alias(registry: Registry) -> None:
    alias = registry.version(ENCODER).number
    if (history := registry.history(ENCODER)) and history[0].version != alias:
        raise InputError(
            f"MLflow's alias names encoder version {alias}, and ugl last served {history[0].version}, so these vectors "
            f"may not match Feast's. Serve it with `{ENCODER.promote_command(alias)}`, or name one with --version."
        )


def _make_room(table: pa.Table, name: str) -> pa.Table:
    if name not in table.column_names:
        return table
    logger.info("The rows already have a column %r; it is kept as 'input_%s'.", name, name)
    return _make_room(table, f"input_{name}").rename_columns({name: f"input_{name}"})
