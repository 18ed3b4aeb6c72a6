"""Times, IDs, bad rows and repeated deliveries."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from logs import AS_OF, HEADER, ROWS, TOKENS, command, frame, play_log, saved, text, tokens

from ugl.data.tables import default_as_of, read_events

TIMES = pd.to_datetime(frame()["ts"])
NANOSECONDS = TIMES.dt.as_unit("ns").astype("int64")
BERLIN = TIMES.dt.tz_convert("Europe/Berlin")
FORMATS = (
    "%Y-%m-%d %H:%M|%Y/%m/%d %H:%M:%S|%Y-%m-%dT%H:%M:%S.000000000Z|%Y-%m-%d %H:%M:%S UTC|%Y%m%d%H%M%S|%Y%m%dT%H%M%SZ|"
    "%d.%m.%Y %H:%M|%d/%m/%Y %H:%M:%S|%m/%d/%Y %I:%M %p|%m/%d/%y %H:%M|%d-%b-%y %H:%M|%B %d, %Y %I:%M:%S %p|"
    "%a, %d %b %Y %H:%M:%S GMT|%d/%b/%Y:%H:%M:%S +0000"
)
SAME_TIMES = {form: TIMES.dt.strftime(form) for form in FORMATS.split("|")} | {
    "seconds": NANOSECONDS // 10**9,
    "fractional seconds": NANOSECONDS / 10**9,
    "milliseconds": NANOSECONDS // 10**6,
    "microseconds": NANOSECONDS // 10**3,
    "nanoseconds": NANOSECONDS,
    "compact number": TIMES.dt.strftime("%Y%m%d%H%M").astype(int),
    "offset": TIMES.dt.tz_convert("America/St_Johns").dt.strftime("%Y-%m-%dT%H:%M:%S%z"),
    "mixed": ["1772438400", "2026-03-04 21:15", "17.03.2026 12:30", "2026-03-19", "1773878340000", str(BERLIN[5])],
}


def config(folder, **settings):
    return "--config", saved(folder / "config.json", json.dumps({"input": settings}))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("form", SAME_TIMES)
def test_every_usual_form_of_time(form, suffix, tmp_path):
    assert tokens(saved(tmp_path / f"log.{suffix}", frame().assign(ts=SAME_TIMES[form]))).out == TOKENS


@pytest.mark.parametrize(
    "times", [BERLIN.dt.tz_localize(None), BERLIN.dt.strftime("%d.%m.%Y %H:%M"), TIMES, frame()["ts"]]
)
def test_the_zone_setting_applies_only_to_times_that_name_none(times, tmp_path):
    log = saved(tmp_path / "log.parquet", frame().assign(ts=times))
    options = config(tmp_path, timezone="Europe/Berlin")
    assert command("tokens", "--events", log, "--as-of", "2026-03-20 01:00", *options).out == TOKENS


def test_the_machines_zone_does_not_matter(tmp_path):
    log = saved(tmp_path / "log.csv", frame().assign(ts=SAME_TIMES["%d.%m.%Y %H:%M"]))
    arguments = [sys.executable, "-m", "ugl", "tokens", "--events", log, "--as-of", AS_OF]
    assert subprocess.check_output(arguments, env=os.environ | {"TZ": "Pacific/Auckland"}, text=True) == TOKENS


def test_a_format_of_ones_own(tmp_path):
    log = saved(tmp_path / "log.csv", frame().assign(ts=TIMES.dt.strftime("%Hh%M on %d.%m.%Y")))
    assert tokens(log).refused("input.time_format")
    assert tokens(log, *config(tmp_path, time_format="%Hh%M on %d.%m.%Y")).out == TOKENS
    assert tokens(log, *config(tmp_path, time_format="%Q")).refused("time_format")


def dated(path, *times):
    return saved(path, text([("a", time) for time in times], ("user_id", "ts")))


def test_day_and_month_are_settled_by_the_column_its_folder_or_the_config(tmp_path):
    log = dated(tmp_path / "log/1.csv", "02/03/2026")
    assert tokens(log).refused("ambiguous in 02/03/2026", "input.date_order")
    assert ",2026-02-03T00" in tokens(log, *config(tmp_path, date_order="month_first")).out
    dated(tmp_path / "log/2.csv", "13/03/2026")
    assert "action,event,item,2026-03-02T00" in tokens(tmp_path / "log").out


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("13/03/2026", "03/14/2026"), "mixes day-first and month-first"),
        (("26/03/02", "26/03/14", "26/03/15"), "may start with its year"),
        (("1.77244E+12", "1.77266E+12"), "rounded these times"),
        (("46083", "46085.5"), "day counts"),
        (("2026-03-02 08:00 CST",), "unreadable"),
    ],
)
def test_times_that_cannot_be_known_are_refused(times, cause, tmp_path):
    assert tokens(dated(tmp_path / "log.csv", *times)).refused(cause)


def test_an_unreadable_as_of_time(tmp_path):
    assert command("tokens", "--events", saved(tmp_path / "log.csv", text()), "--as-of", "soon").refused("'soon'")


def users_of(*sources):
    return sorted(read_events(list(sources))["user_id"].to_pylist())


def test_numbers_in_one_file_match_text_in_another(tmp_path):
    def log(ids):
        return pd.DataFrame({"user_id": ids, "ts": "2026-03-02"})

    files = [saved(tmp_path / "ints.parquet", log([7])), saved(tmp_path / "floats.csv", log([7.0]))]
    assert users_of(*files, log([7.0]), log([" 7"]), log([7, "007"])) == ["007", *"77777"]
    assert users_of(log([2**63 - 1]), log(["1e5"]), log(["null"])) == ["1e5", str(2**63 - 1), "null"]


def test_binary_uuids_match_their_text():
    user = UUID(int=2**127 + 7)
    logs = [pa.table({"user_id": pa.array([user.bytes], kind), "ts": [AS_OF]}) for kind in (pa.uuid(), pa.binary(16))]
    assert users_of(*logs) == [str(user)] * 2


@pytest.mark.parametrize(
    ("suffix", "ids"),
    [
        ("csv", ["9.0072E+16", "12"]),
        ("csv", ["9,0072E+16"]),
        ("csv", ["90071992547409936.0"]),
        ("csv", [f"90071992547409{digit}00" for digit in range(8)]),
        ("parquet", [9.007199254740993e16]),
        ("parquet", np.array([20_000_001], np.float32)),
    ],
)
def test_rounded_ids_are_refused(suffix, ids, tmp_path):
    log = saved(tmp_path / f"log.{suffix}", pd.DataFrame({"user_id": ids, "ts": "2026-03-02"}))
    assert tokens(log).refused("user_id", "rounded these IDs", "as text")


BAD = {
    "z" * 3000 + ",login,go,2026-03-05": "user_id is blank or over 2,048 bytes",
    "z,,go,2026-03-05": "action is blank or over 2,048 bytes",
    "z,login,go,yesterday": "ts is blank or unreadable",
    "z,login,go,2026-02-30": "ts is blank or unreadable",
    "z,login,go": "ts is blank or unreadable",
    "z,login,go,0": "ts is not between 1980 and 2069",
    "z,login,go,2099-01-01": "ts is not between 1980 and 2069",
    "z,login,go,2026-03-05,more": "the cells do not line up with the header",
}


def test_a_few_bad_rows_are_listed_with_their_place_and_move_nothing(tmp_path):
    clean = "Title\n" + text(ROWS * 5)
    done = command("tokens", "--events", saved(tmp_path / "log.csv", clean + "\n" + "\n".join(BAD)))
    assert done.out == command("tokens", "--events", saved(tmp_path / "clean.csv", clean)).out
    listed = pd.read_csv(re.search(r"listed in (.*)", done.err)[1], dtype=str)
    assert listed["reason"].tolist() == list(BAD.values())
    assert listed["row"].tolist() == [str(34 + at) for at in range(len(BAD))]
    assert listed["ts"][2] == "yesterday"


def test_a_broken_json_line_is_a_bad_row(tmp_path):
    lines = frame().to_json(orient="records", lines=True) + '{"user_id": "z", "ts": "2026-0'
    done = tokens(saved(tmp_path / "log.jsonl", lines))
    assert done.out == TOKENS and "row 7" in done.err


def test_many_bad_rows_stop_the_command(tmp_path):
    blank = (*ROWS[0][:3], "")
    log = saved(tmp_path / "log.csv", text(ROWS * 100 + [blank] * 20))
    assert tokens(log).refused("20 of 620 rows", "row 602", "input.max_bad_share")
    assert tokens(log, *config(tmp_path, max_bad_share=0.05)).code == 0
    large, small = saved(tmp_path / "a.csv", text(ROWS * 1000)), saved(tmp_path / "b.csv", text([blank] * 20))
    done = tokens(large, "--events", small)
    assert done.code == 0 and "b.csv" in done.err


def test_the_default_as_of_ignores_a_stray_but_not_a_sparse_tail():
    log = play_log()
    expected = (log["ts"].max() + pd.Timedelta(seconds=1)).to_pydatetime()
    stray = log.head(3).assign(ts=pd.Timestamp("2027-01-19", tz="UTC"))
    assert default_as_of(read_events(log)) == default_as_of(read_events([log, stray])) == expected
    sparse = pd.DataFrame({"user_id": "a", "ts": ["2026-01-01", "2026-01-09", "2026-02-01", "2026-04-01"]})
    assert default_as_of(read_events(sparse)) == datetime(2026, 4, 1, 0, 0, 1, tzinfo=UTC)


def test_an_event_delivered_twice_counts_once_and_that_is_told(tmp_path):
    def log(name, rows):
        return saved(tmp_path / name, text(rows, (*HEADER, "event_id")))

    # Each file numbers its own events.
    first = log("a.csv", [(*row, str(at)) for at, row in enumerate(ROWS[:3])] * 2)
    done = tokens(first, "--events", log("b.csv", [(*row, str(at)) for at, row in enumerate(ROWS[3:])]))
    assert done.out == TOKENS and "3 events came again" in done.err
    # A retry may carry a later time.
    unique = [(*row, f"e{at}") for at, row in enumerate(ROWS)]
    assert tokens(log("retried.csv", [*unique, (*ROWS[2][:3], "2026-03-18", "e2")])).out == TOKENS
    assert len(read_events(log("weeks later.csv", [*unique, (*ROWS[2][:3], "2026-04-18", "e2")]))) == len(ROWS) + 1
    without = saved(tmp_path / "c.csv", text([ROWS[2]] * 2))
    assert len(read_events([log("blank.csv", [(*ROWS[2], "")] * 2), without])) == 4


@pytest.mark.parametrize("rows", [12, 5000])
@pytest.mark.parametrize("kind", ["a type code", "a counter that restarts"])
def test_an_event_id_that_names_no_one_event_merges_none(kind, rows):
    log = play_log(users=3, days=3000)[:rows].assign(action="open", item_id="game", user_id=lambda log: log.index % 2)
    log["ts"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(log.index, "min")
    log["event_id"] = 4624 if kind == "a type code" else log.groupby("user_id").cumcount() % 4
    assert len(read_events(log)) == len(log)
