"""What a dataset must satisfy.

DuckDB reduces all rows to a few figures a day, a split or a user, and the expectations judge those,
so that no table has to fit in pandas.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import great_expectations.expectations as expect
import pandas as pd
from duckdb import DuckDBPyConnection

from ugl.config.inputs import ValidationConfig
from ugl.data.dataset import REDELIVERED
from ugl.data.reading.times import EARLIEST
from ugl.data.span import first_plausible
from ugl.integrations.validation.lulls import Lull, find_lulls
from ugl.schema.results import Manifest, Task
from ugl.schema.tables import EVENTS, SPLITS

BLANK = "user_id IS NULL OR user_id = '' OR action IS NULL OR item_id IS NULL OR ts IS NULL"
UTC_DAY = "make_timestamp(epoch_us(ts))::DATE"  # faster than a cast that knows of zones
COPIES = "SELECT *, count(*) AS copies FROM shard GROUP BY ALL"
# No user is in two shards, so these figures add up.
SHARD_DAYS = f"""
SELECT {UTC_DAY} AS day, sum(copies)::BIGINT AS events, count(DISTINCT user_id) AS users, count(*) AS different,
    count(*) FILTER ({BLANK}) AS blank, count(*) FILTER ({{outside}}) AS outside, count(*) FILTER (copies % 2) AS odd,
    coalesce(sum(copies - 1) FILTER (epoch_us(ts) % 60000000 <> 0), 0)::BIGINT AS repeats
FROM ({COPIES}) GROUP BY day
"""
SOURCE_DAYS = f"""
SELECT source, {UTC_DAY} AS day, count(*) AS events, count(DISTINCT user_id) AS users FROM shard GROUP BY ALL
"""
CLASSES = f"""
SELECT split, count(*) FILTER (label = 1) AS positives, count(*) FILTER (label = 0) AS negatives,
    least(positives, negatives) AS rarer
FROM (SELECT unnest({list(SPLITS)}) AS split) LEFT JOIN labels USING (split)
GROUP BY split ORDER BY list_position({list(SPLITS)}, split)
"""
AMOUNTS = f"""
SELECT split, count(label) AS rows, coalesce(avg(label), 0) AS mean,
    least(count(DISTINCT label) - 1, count(*) FILTER (label > 0)) AS spread
FROM (SELECT unnest({list(SPLITS)}) AS split) LEFT JOIN labels USING (split)
GROUP BY split ORDER BY list_position({list(SPLITS)}, split)
"""
LABELLED_USERS = "SELECT user_id, (user_id IN (SELECT user_id FROM events))::INT AS known FROM labels GROUP BY user_id"


@dataclass(frozen=True)
class Rule:
    name: str
    figures: pd.DataFrame
    expectation: expect.Expectation
    finding: str
    advice: str = "Ingest the files again."
    examples: str | None = None
    """A query for the rows to show on failure. Without one, the figures are shown."""


class Rules:
    def __init__(
        self, database: DuckDBPyConnection, shards: list[str], manifest: Manifest, config: ValidationConfig
    ) -> None:
        self.database = database
        self.shards = shards
        self.manifest = manifest
        self.config = config
        self.outside = f"ts < '{EARLIEST}' OR ts >= '{manifest.as_of}'"
        self.days = days = self._summed(SHARD_DAYS.format(outside=self.outside), ["day"])
        # Events timed to the minute or the day repeat by nature; there, only a day with everything doubled counts.
        days["repeats"] = days["repeats"].mask((days["different"] >= 20) & (days["odd"] == 0), days["events"] // 2)
        dated = self.days.dropna()
        numbers = dated["day"].to_numpy("datetime64[D]").astype(int)
        self.start = pd.Timestamp(first_plausible(numbers, dated["events"].to_numpy()), unit="D")
        calendar = pd.date_range(self.start, (manifest.as_of - timedelta(microseconds=1)).date())
        self.daily = dated.set_index("day")[["events", "users"]].reindex(calendar, fill_value=0)
        self.lulls = self._lulls(self.daily)

    def __iter__(self) -> Iterator[Rule]:
        yield from self._basics()
        yield self._duplicates()
        yield self._volume("Missing days", "no events", [lull for lull in self.lulls if not lull.events])
        yield self._volume("Sudden drops", "far fewer events than usual", [lull for lull in self.lulls if lull.events])

    def of_labels(self, task: Task) -> list[Rule]:
        return [self._label_times(), self._amounts() if task.is_amount else self._classes(task), self._known_users()]

    def warnings(self) -> Iterator[str]:
        for lull in sorted((lull for lull in self.lulls if lull.explanation), key=lambda lull: -lull.days)[:3]:
            yield f"Few or no events {lull}, taken as no outage: {lull.explanation}."
        if self.database.sql("SELECT min(source) = max(source) FROM events").fetchone() == (True,):
            return
        # One source may pause for its own reasons, as ads do between campaigns, so that stops nothing.
        for source, days in self._summed(SOURCE_DAYS, ["source", "day"]).groupby("source"):
            for lull in self._lulls(days.set_index("day")[["events", "users"]].reindex(self.daily.index, fill_value=0)):
                if not lull.explanation and not any(lull.meets(other) for other in self.lulls):
                    yield f"The source {source!r} has few or no events {lull}. Check its export."

    def _summed(self, query: str, keys: list[str]) -> pd.DataFrame:
        parts = []
        for shard in self.shards:
            self.database.read_parquet(shard, hive_partitioning=False).select(*EVENTS.names).create_view("shard")
            parts.append(self.database.sql(query).df())
        return pd.concat(parts).groupby(keys, dropna=False, as_index=False).sum()

    def _lulls(self, daily: pd.DataFrame) -> list[Lull]:
        events = daily["events"].to_numpy()
        users = daily["users"].to_numpy()
        return find_lulls(self.start.date(), events, users, self.config.min_volume_share, self.config.known_gaps)

    def _basics(self) -> Iterator[Rule]:
        counts = self.manifest.counts
        totals = self.days[["events", "blank", "outside"]].sum()
        head = self.database.table("events").limit(0).df()
        columns = expect.ExpectTableColumnsToMatchSet(column_set=EVENTS.names)
        yield Rule("Columns", head, columns, f"The events have {', '.join(head.columns)}.")
        some = expect.ExpectColumnSumToBeBetween(column="events", min_value=1)
        yield Rule("Not empty", self.days, some, f"{totals['events']:,} events of {counts['users']:,} users.")
        none = expect.ExpectColumnSumToBeBetween(column="blank", max_value=0)
        finding = f"{totals['blank']:,} events have a blank; {counts['rows_set_aside']:,} bad rows were set aside."
        yield Rule("Nulls", self.days, none, finding, examples=f"FROM events WHERE {BLANK}")
        none = expect.ExpectColumnSumToBeBetween(column="outside", max_value=0)
        finding = f"From {self.start:%Y-%m-%d} to the as-of time, {self.manifest.as_of:%Y-%m-%d %H:%M:%S} UTC."
        yield Rule("Time range", self.days, none, finding, examples=f"FROM events WHERE {self.outside}")

    def _duplicates(self) -> Rule:
        repeats = self.days["repeats"].sum()
        events = int(self.days["events"].sum())
        allowed = self.config.max_duplicate_share
        finding = f"{repeats:,} events ({repeats / events:.1%}) look like copies of another."
        if (redelivered := self.manifest.counts.get(REDELIVERED)) is not None:
            allowed = 1
            finding = f"{redelivered:,} events came again under the same event_id, and count once."
        return Rule(
            "Duplicates",
            self.days,
            expect.ExpectColumnSumToBeBetween(column="repeats", max_value=allowed * events),
            finding,
            "Was a file delivered twice? Remove the copy, add an event_id, or raise validation.max_duplicate_share.",
            "SELECT *, count(*) AS copies FROM events GROUP BY ALL HAVING copies > 1 ORDER BY ALL",
        )

    def _volume(self, name: str, what: str, lulls: list[Lull]) -> Rule:
        outages = [lull for lull in lulls if not lull.explanation]
        rows = [(lull.first, lull.last, lull.events, round(lull.usual_events)) for lull in outages]
        gaps = ", ".join(f"[{lull.first}, {lull.last}]" for lull in outages)
        return Rule(
            name,
            pd.DataFrame(rows, columns=["first day", "last day", "events", "usual events a day"]),
            expect.ExpectTableRowCountToEqual(value=0),
            f"There are {what} {' and '.join(map(str, outages))}." if outages else "None that looks like an outage.",
            "An outage makes every user look silent. Add the missing events, end the log before it with input.as_of, "
            f"or accept it in the config: validation: {{known_gaps: [{gaps}]}}",
        )

    def _label_times(self) -> Rule:
        start = self.start.tz_localize("UTC")
        as_of = self.manifest.as_of
        near = f"ts > '{start}' AND ts <= '{as_of + max(as_of - start, timedelta(days=30))}'"
        figures = self.database.sql(f"SELECT avg(({near})::INT) AS near FROM labels").df()
        return Rule(
            "Label times",
            figures,
            expect.ExpectColumnValuesToBeBetween(column="near", min_value=0.25),
            f"{figures['near'][0]:.0%} of the label rows lie in the log's period or soon after it.",
            f"The log runs from {start:%Y-%m-%d} to {as_of:%Y-%m-%d}. Give the events that led up to the labels.",
            f"FROM labels WHERE NOT ({near})",
        )

    def _classes(self, task: Task) -> Rule:
        splits = self.database.sql(CLASSES).df()
        shares = (f"{row.split} {row.positives:,} of {row.positives + row.negatives:,}" for row in splits.itertuples())
        derived = task.kind in ("churn", "conversion")
        way_out = "Try another task.horizon_days, or give labels." if derived else "Give every split both 0 and 1."
        return Rule(
            "Both classes",
            splits,
            expect.ExpectColumnValuesToBeBetween(column="rarer", min_value=1),
            f"Positive rows: {', '.join(shares)}.",
            f"A split with one class has no AUC. {way_out}",
            f"SELECT * EXCLUDE rarer FROM ({CLASSES}) WHERE rarer = 0",
        )

    def _amounts(self) -> Rule:
        splits = self.database.sql(AMOUNTS).df()
        means = (f"{row.split} {row.mean:,.4g} over {row.rows:,} rows" for row in splits.itertuples())
        return Rule(
            "Amounts vary",
            splits,
            expect.ExpectColumnValuesToBeBetween(column="spread", min_value=1),
            f"Mean amounts: {', '.join(means)}.",
            "Every split needs amounts that differ, some above 0. Try another task.horizon_days, or other labels.",
        )

    def _known_users(self) -> Rule:
        users = self.database.sql(f"SELECT known FROM ({LABELLED_USERS})").df()
        return Rule(
            "Known users",
            users,
            expect.ExpectColumnMeanToBeBetween(column="known", min_value=self.config.min_known_user_share),
            f"The log knows {users['known'].sum():,} of the {len(users):,} labelled users.",
            "Check that both files write IDs alike, or lower validation.min_known_user_share.",
            f"""SELECT user_id AS "labelled user", (SELECT min(user_id) FROM events) AS "a user in the log"
            FROM ({LABELLED_USERS}) WHERE known = 0 ORDER BY 1""",
        )
