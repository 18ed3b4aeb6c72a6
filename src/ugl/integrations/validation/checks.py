"""Runs a dataset's rules through Great Expectations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import great_expectations as gx
from duckdb import DuckDBPyConnection
from great_expectations.data_context.types.base import ProgressBarsConfig

from ugl.config.inputs import ValidationConfig
from ugl.data.dataset import Dataset
from ugl.integrations.validation.rules import Rule, Rules
from ugl.runtime.database import open_database
from ugl.schema.errors import UglError
from ugl.schema.tables import EVENTS
from ugl.schema.validation import Check, Validation

EXAMPLES = 5


def check_dataset(dataset: Dataset, config: ValidationConfig) -> Validation:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("ugl").add_dataframe_asset("figures")
    batches = asset.add_batch_definition_whole_dataframe("all")
    with open_database() as database:
        shards = list(map(str, dataset.log.parts))
        database.read_parquet(shards, hive_partitioning=False).select(*EVENTS.names).create_view("events")
        rules = Rules(database, shards, dataset.manifest, config)
        checks = []
        for rule in chain(rules, _label_rules(dataset, rules)):
            result = batches.get_batch({"dataframe": rule.figures}).validate(rule.expectation)
            # An expectation that could not run also comes back as a failure, which is not the data's fault.
            if not result.success and not result.result:
                raise UglError(f"Great Expectations could not run the check {rule.name!r}: {result.exception_info}")
            checks.append(_verdict(rule, bool(result.success), database))
        daily_events = {day.date(): count for day, count in rules.daily["events"].items()}
        return Validation(checks=checks, daily_events=daily_events, notes=list(rules.warnings()))


def _label_rules(dataset: Dataset, rules: Rules) -> Iterator[Rule]:
    """One task at a time, since its rules and their example rows read the view `labels`."""
    tasks = dataset.manifest.tasks
    for position, task in enumerate(tasks):
        labels = Dataset(dataset.folder, position).labels_path
        rules.database.read_parquet(str(labels), hive_partitioning=False).create_view("labels")
        for rule in rules.of_labels(task.definition):
            yield replace(rule, name=f"{rule.name}: {task.name}") if len(tasks) > 1 else rule


def _verdict(rule: Rule, passed: bool, database: DuckDBPyConnection) -> Check:
    if passed:
        return Check(name=rule.name, passed=True, detail=rule.finding)
    rows = database.sql(rule.examples).limit(EXAMPLES).df() if rule.examples else rule.figures.head(EXAMPLES)
    examples = rows.astype(str).to_dict("records")
    return Check(name=rule.name, passed=False, detail=f"{rule.finding} {rule.advice}", examples=examples)
