"""Two public game logs, fetched from their publisher and turned into churn tasks."""

import logging
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv

from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError

logger = logging.getLogger(__name__)

REPOSITORY = "digital-wellbeing/gametime-longitudinal"
# Pinned to a commit, so that everyone prepares the same rows.
PUBLISHER = f"https://raw.githubusercontent.com/{REPOSITORY}/c6ee3e78c658c0387bdce5e0deb6a0eed4fec994/Data"
CREDIT = (
    f"Data: Vuorre, Johannes, Magnusson and Przybylski (2021), https://github.com/{REPOSITORY}, under CC BY 4.0 "
    "(https://creativecommons.org/licenses/by/4.0/). Changed by ugl: players renumbered, repeated rows dropped, "
    "sessions turned into events, churn labels computed by rule."
)
# One published session ends a second before it starts.
END = "greatest(session_start, session_end)"


@dataclass(frozen=True)
class GameLog:
    game: str
    user_prefix: str
    # action -> (its time, the sessions that have it)
    actions: dict[str, tuple[str, str]]
    # At each date, those who played in the last `active_days` have churned if they skip the next `horizon_days`.
    dates: dict[str, list[str]]
    active_days: int
    horizon_days: int


GAME_LOGS = {
    "outriders-churn": GameLog(
        game="outriders",
        user_prefix="outriders",
        actions={
            "session_start": ("session_start", "true"),
            "solo_session_end": (END, "NOT b_coop"),
            "coop_session_end": (END, "b_coop"),
            "main_quest": (END, "main_quests_completed > 0"),
            "side_quest": (END, "side_quests_completed > 0"),
            "expedition": (END, "expeditions_completed > 0"),
            "emote": (END, "emote_uses > 0"),
            "death": (END, "deaths > 0"),
            "downed": (END, "down_but_not_outs > 0"),
        },
        dates={
            "train": ["2021-07-15", "2021-07-22", "2021-07-29", "2021-08-05"],
            "valid": ["2021-08-19"],
            "test": ["2021-09-02", "2021-09-09"],
        },
        active_days=56,
        horizon_days=14,
    ),
    "granturismo-churn": GameLog(
        game="gran-turismo-sport",
        user_prefix="gran",
        actions={"session": ("session_start", "true")},
        dates={"train": ["2021-08-03", "2021-08-09"], "valid": ["2021-08-16"], "test": ["2021-08-23", "2021-08-30"]},
        active_days=28,
        horizon_days=7,
    ),
}


def download(name: str, out: Path, base_url: str | None = None) -> None:
    """Writes events.parquet, labels.parquet and CREDIT.txt. `base_url` is a mirror of the publisher's Data folder."""
    if name not in GAME_LOGS:
        raise InputError(f"There is no data set {name!r}. Choose from: {', '.join(GAME_LOGS)}.")
    log = GAME_LOGS[name]
    url = f"{(base_url or PUBLISHER).rstrip('/')}/telemetry-{log.game}.csv.gz"
    logger.info("Downloading %s", redact(url))
    with duckdb.connect() as database:
        try:
            database.register("published", _fetch(url))
            _prepare(database, log)
        except (OSError, ValueError, HTTPException, duckdb.Error) as error:
            raise UglError(redact(f"Could not get {name} from {url}: {error}")) from None
        out.mkdir(parents=True, exist_ok=True)
        for table in ("events", "labels"):
            database.table(table).order("ALL").write_parquet(str(out / f"{table}.parquet"))
    (out / "CREDIT.txt").write_text(f"{CREDIT}\n", encoding="utf-8")
    logger.info(CREDIT)


def _fetch(url: str) -> pa.Table:
    with urllib.request.urlopen(url, timeout=60) as response:
        body = pa.input_stream(pa.py_buffer(response.read()), compression="gzip")
    return pyarrow.csv.read_csv(body, convert_options=pyarrow.csv.ConvertOptions(column_types={"pid": pa.string()}))


def _prepare(database: duckdb.DuckDBPyConnection, log: GameLog) -> None:
    events = " UNION ALL ".join(
        f"SELECT user_id, '{action}' AS action, '{log.game}' AS item_id, {time} AS ts FROM sessions WHERE {condition}"
        for action, (time, condition) in log.actions.items()
    )
    dates = ", ".join(f"(TIMESTAMPTZ '{day}', '{split}')" for split, days in log.dates.items() for day in days)
    database.execute(f"""
        SET TimeZone = 'UTC';
        CREATE TABLE sessions AS
            SELECT DISTINCT '{log.user_prefix}_' || dense_rank() OVER (ORDER BY pid) AS user_id, * FROM published;
        CREATE TABLE events AS {events};
        CREATE TABLE labels AS
            SELECT user_id, dates.ts, (max(events.ts) < dates.ts)::TINYINT AS label, split
            FROM (VALUES {dates}) dates(ts, split)
            JOIN events ON events.ts >= dates.ts - INTERVAL {log.active_days} DAY
                AND events.ts < dates.ts + INTERVAL {log.horizon_days} DAY
            GROUP BY user_id, dates.ts, split
            HAVING min(events.ts) < dates.ts
    """)
