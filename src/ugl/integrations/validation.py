"""A dataset's checks, as Great Expectations.

DuckDB reduces all rows to a few figures a day, a split or a user, and the expectations judge those,
so that no table has to fit in pandas.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import great_expectations as gx
import great_expectations.expectations as expect
import pandas as pd
from duckdb import DuckDBPyConnection
from great_expectations.data_context.types.base import ProgressBarsConfig

from ugl.config.inputs import ValidationConfig
from ugl.data.dataset import REDELIVERED, Dataset
from ugl.data.engine import connect
from ugl.data.lulls import Lull, find_lulls
from ugl.data.times import EARLIEST
from ugl.schema.errors import UglError
from ugl.schema.tables import EVENTS, SPLITS
from ugl.schema.validation import Check, Validation

EXAMPLES = 5
BLANK_EVENT = "user_id IS NULL OR user_id = '' OR action IS NULL OR item_id IS NULL OR ts IS NULL"
BLANK_LABEL = "user_id IS NULL OR user_id = '' OR ts IS NULL OR label IS NULL OR split IS NULL"
# Events timed to the minute or the day repeat by nature; there, only a day on which everything is doubled counts.
DAYS = f"""
SELECT ts::DATE AS day, sum(copies)::BIGINT AS events, count(DISTINCT user_id) AS users,
    count(*) FILTER ({BLANK_EVENT}) AS blank,
    count(*) FILTER (ts < $earliest OR ts >= $as_of) AS outside,
    CASE WHEN count(*) >= 20 AND bool_and(copies % 2 = 0) THEN sum(copies) // 2
        ELSE coalesce(sum(copies - 1) FILTER (epoch_us(ts) % 60000000 <> 0), 0) END::BIGINT AS repeats
FROM (SELECT *, count(*) AS copies FROM events GROUP BY ALL) GROUP BY day ORDER BY day
"""
LABEL_SPLITS = f"""
SELECT split, count(label) AS labels, count(*) FILTER (label = 1) AS positives, count(*) FILTER (label = 0) AS negatives,
    count(*) FILTER (label IS NOT NULL AND ({BLANK_LABEL})) AS blank, count(*) FILTER (ts > $first AND ts <= $last) AS in_range
FROM (SELECT unnest({list(SPLITS)}) AS split) LEFT JOIN labels USING (split)
GROUP BY split ORDER BY list_position({list(SPLITS)}, split)
"""
LABELLED_USERS = "SELECT user_id, (user_id IN (SELECT user_id FROM events))::INT AS known FROM labels GROUP BY user_id"


@dataclass(frozen=True)
class Rule:
    name: str
    frame: pd.DataFrame
    expectation: expect.Expectation
    finding: str
    advice: str
    # The rows to show on failure, or the query that finds them.
    examples: str | pd.DataFrame | None = None


def check_dataset(dataset: Dataset, config: ValidationConfig) -> Validation:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = (
        context.data_sources.add_pandas("ugl")
        .add_dataframe_asset("figures")
        .add_batch_definition_whole_dataframe("all")
    )
    with connect() as database:
        for name in ("events", "labels"):
            database.read_parquet(str(dataset.path(name))).create_view(name)
        days = database.execute(DAYS, {"earliest": EARLIEST, "as_of": dataset.manifest.as_of}).df()
        daily = days.dropna().set_index("day")[["events", "users"]].asfreq("D", fill_value=0)
        lulls = _lulls(daily, config)
        rules = [
            *_event_rules(database, dataset, days, config),
            *_volume_rules(lulls),
            *_label_rules(database, dataset, daily, config),
        ]
        checks = []
        for rule in rules:
            result = batches.get_batch({"dataframe": rule.frame}).validate(rule.expectation)
            # An expectation that could not run also comes back as a failure, which is not the data's fault.
            if not result.success and not result.result:
                raise UglError(f"Great Expectations could not run the check {rule.name!r}: {result.exception_info}")
            checks.append(_verdict(rule, bool(result.success), database))
        notes = [*_excused(lulls), *_silent_sources(database, daily, lulls, config)]
    return Validation(
        checks=checks, daily_events={day.date(): count for day, count in daily["events"].items()}, notes=notes
    )


def _verdict(rule: Rule, passed: bool, database: DuckDBPyConnection) -> Check:
    if passed:
        return Check(name=rule.name, passed=True, detail=rule.finding)
    rows = database.sql(rule.examples).limit(EXAMPLES).df() if isinstance(rule.examples, str) else rule.examples
    examples = [] if rows is None else rows.head(EXAMPLES).astype(str).to_dict("records")
    return Check(name=rule.name, passed=False, detail=f"{rule.finding} {rule.advice}", examples=examples)


def _none(column: str) -> expect.Expectation:
    return expect.ExpectColumnSumToBeBetween(column=column, max_value=0)


def _event_rules(
    database: DuckDBPyConnection, dataset: Dataset, days: pd.DataFrame, config: ValidationConfig
) -> Iterator[Rule]:
    manifest, again = dataset.manifest, "Ingest the files again."
    events, blank, outside, repeats = (int(days[column].sum()) for column in ("events", "blank", "outside", "repeats"))
    head = database.table("events").limit(0).df()
    columns = expect.ExpectTableColumnsToMatchSet(column_set=EVENTS.names)
    yield Rule("Columns", head, columns, f"The events have {', '.join(head.columns)}.", again)
    some = expect.ExpectColumnSumToBeBetween(column="events", min_value=1)
    yield Rule("Not empty", days, some, f"{events:,} events of {manifest.counts['users']:,} users.", again)
    finding = f"{blank:,} events have a blank; {manifest.counts['rows_set_aside']:,} bad rows were set aside."
    yield Rule("No nulls", days, _none("blank"), finding, again, f"FROM events WHERE {BLANK_EVENT}")
    finding = f"From {days['day'].min():%Y-%m-%d} to the as-of time, {manifest.as_of:%Y-%m-%d %H:%M:%S} UTC; {outside:,} events lie outside."
    yield Rule(
        "Time range",
        days,
        _none("outside"),
        finding,
        again,
        f"FROM events WHERE ts < '{EARLIEST}' OR ts >= '{manifest.as_of}'",
    )
    finding, allowed = (
        f"{repeats:,} events ({repeats / max(events, 1):.1%}) repeat another exactly.",
        config.max_duplicate_share,
    )
    if REDELIVERED in manifest.counts:
        finding, allowed = f"{manifest.counts[REDELIVERED]:,} events came again under one event_id and count once.", 1
    yield Rule(
        "Duplicates",
        days,
        expect.ExpectColumnSumToBeBetween(column="repeats", max_value=allowed * events),
        finding,
        "Was a file delivered twice? Remove the copy, add an event_id column, or raise validation.max_duplicate_share.",
        "SELECT *, count(*) AS copies FROM events GROUP BY ALL HAVING copies > 1 ORDER BY ALL",
    )


def _lulls(daily: pd.DataFrame, config: ValidationConfig) -> list[Lull]:
    events, users = daily["events"].to_numpy(), daily["users"].to_numpy()
    return find_lulls(daily.index[0].date(), events, users, config.min_volume_share, config.known_gaps)


def _volume_rules(lulls: list[Lull]) -> Iterator[Rule]:
    for name, empty, what in (
        ("Missing days", True, "no events"),
        ("Sudden drops", False, "far fewer events than usual"),
    ):
        outages = [lull for lull in lulls if lull.is_empty == empty and not lull.excuse]
        frame = pd.DataFrame(
            [(lull.first, lull.last, lull.events, round(lull.usual_events)) for lull in outages],
            columns=["first day", "last day", "events", "usual events a day"],
        )
        gaps = ", ".join(f"[{lull.first}, {lull.last}]" for lull in outages)
        finding = f"There are {what} {' and '.join(map(_when, outages))}." if outages else "No sign of an outage."
        advice = (
            "An outage makes every user look silent. Add the missing events, end the log before it with input.as_of, "
            f"or accept it with validation: {{known_gaps: [{gaps}]}}"
        )
        yield Rule(name, frame, expect.ExpectTableRowCountToEqual(value=0), finding, advice, frame)


def _label_rules(
    database: DuckDBPyConnection, dataset: Dataset, daily: pd.DataFrame, config: ValidationConfig
) -> Iterator[Rule]:
    first, as_of = daily.index[0].tz_localize("UTC"), dataset.manifest.as_of
    splits = database.execute(
        LABEL_SPLITS, {"first": first, "last": as_of + max(as_of - first, timedelta(days=30))}
    ).df()
    total, inside = splits["labels"].sum(), splits["in_range"].sum()
    yield Rule(
        "Labels complete",
        splits,
        _none("blank"),
        f"{total:,} label rows.",
        "Ingest the files again.",
        f"FROM labels WHERE {BLANK_LABEL}",
    )
    yield Rule(
        "Label times",
        splits,
        expect.ExpectColumnSumToBeBetween(column="in_range", min_value=total / 4),
        f"{inside / total:.0%} of the label rows have the log shortly before them.",
        f"The log runs from {first:%Y-%m-%d} to {as_of:%Y-%m-%d}. Check the labels' ts, and that both are of one period.",
        "FROM labels",
    )
    derived = dataset.manifest.task.kind in ("churn", "conversion")
    yield Rule(
        "Both classes",
        splits.assign(rarer=splits[["positives", "negatives"]].min(axis=1)),
        expect.ExpectColumnValuesToBeBetween(column="rarer", min_value=1),
        "; ".join(f"{row.split}: {row.positives:,} of {row.labels:,} rows are 1" for row in splits.itertuples()) + ".",
        "A split with one class has no AUC. "
        + ("Try another task.horizon_days, or give labels." if derived else "Give every split both 0 and 1."),
        splits[["split", "positives", "negatives"]],
    )
    users = database.sql(LABELLED_USERS).df()
    yield Rule(
        "Known users",
        users,
        expect.ExpectColumnMeanToBeBetween(column="known", min_value=config.min_known_user_share),
        f"The log knows {users['known'].sum():,} of the {len(users):,} labelled users.",
        "Check that both files write IDs alike, or lower validation.min_known_user_share.",
        f"""SELECT user_id AS "labelled user", (SELECT min(user_id) FROM events) AS "a user in the log"
        FROM ({LABELLED_USERS}) WHERE known = 0 ORDER BY 1""",
    )


def _when(lull: Lull) -> str:
    return f"on {lull.first}" if lull.days == 1 else f"from {lull.first} to {lull.last}"


def _excused(lulls: list[Lull]) -> list[str]:
    longest = sorted((lull for lull in lulls if lull.excuse), key=lambda lull: -lull.days)[:3]
    return [f"Few or no events {_when(lull)}, taken as no outage: {lull.excuse}." for lull in longest]


def _silent_sources(
    database: DuckDBPyConnection, daily: pd.DataFrame, overall: list[Lull], config: ValidationConfig
) -> list[str]:
    """One source may pause for its own reasons, as ads do between campaigns, so this only warns."""
    if database.sql("SELECT min(source) = max(source) FROM events").fetchone() == (True,):
        return []
    query = (
        "SELECT source, ts::DATE AS day, count(*) AS events, count(DISTINCT user_id) AS users FROM events GROUP BY ALL"
    )
    return [
        f"The source {source!r} has few or no events {_when(lull)}. Check its export."
        for source, days in database.sql(query).df().groupby("source")
        for lull in _lulls(days.set_index("day")[["events", "users"]].reindex(daily.index, fill_value=0), config)
        if not lull.excuse and not any(other.first <= lull.last and lull.first <= other.last for other in overall)
    ]
