"""`ugl validate`: real faults stop it, and awkward but sound logs do not."""

import json
import os
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import START, command, day_of, impressions, play_log, saved

import ugl
from ugl.integrations.validation.lulls import find_lulls

LOG = play_log(users=600)
SHOWN = impressions(LOG)
DAY = day_of(LOG)


def validate(folder, events, labels=None, **config):
    options = ["--events", saved(folder / "log.parquet", events), "--out", folder / "report"]
    options += ["--config", saved(folder / "config.json", json.dumps(config))]
    return command("validate", *options, *([] if labels is None else ["--labels", saved(folder / "y.csv", labels)]))


FAULTS = {
    "Missing days: There are no events from 2026-03-04 to 2026-03-08": (LOG[~DAY.between(30, 34)], SHOWN),
    "Sudden drops: There are far fewer events than usual from 2026-03-04": (
        LOG[~DAY.between(30, 34) | (LOG.index % 12 == 0)],
        None,
    ),
    "Sudden drops: There are far fewer events than usual from 2026-04-19": (
        LOG[(DAY < 76) | (LOG.index % 30 == 0)],
        None,
    ),
    "Duplicates: ": (pd.concat([LOG, LOG]), SHOWN),
    "(50.0%) look like copies": (pd.concat([LOG, LOG]).assign(ts=lambda log: log["ts"].dt.date), None),
    "Both classes: Positive rows: train 0 of": (LOG, SHOWN.assign(label=0)),
    "split=test, positives=0": (LOG, SHOWN.assign(label=SHOWN["label"] * (day_of(SHOWN) < 60))),
    "Known users: The log knows 0 of": (LOG, SHOWN.assign(user_id=SHOWN["user_id"].str.upper())),
    "Label times: 0%": (LOG, SHOWN.assign(ts=SHOWN["ts"] - pd.Timedelta(days=365))),
    "action is blank": (LOG.assign(action=LOG["action"].mask(LOG.index % 4 == 0)), SHOWN),
    "names rows or orders": (LOG.assign(user_id=LOG.index), None),
    "label is not 0/1": (LOG, SHOWN.assign(label=SHOWN["label"] * 5)),
    "The log covers 0.0 days": (LOG.assign(ts=START), None),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_stops_it_and_leaves_a_report(message, tmp_path):
    assert validate(tmp_path, *FAULTS[message]).refused(message, str(tmp_path / "report/validation.html"))
    assert "The data failed" in (tmp_path / "report/validation.html").read_text()


def test_an_outage_can_be_accepted_or_cut_off(tmp_path):
    log = LOG[~DAY.between(30, 34)]
    assert validate(tmp_path, log).refused("known_gaps: [[2026-03-04, 2026-03-08]]")
    assert validate(tmp_path, log, validation={"known_gaps": [["2026-03-04", "2026-03-08"]]}).code == 0
    assert validate(tmp_path, log, input={"as_of": "2026-03-04"}).code == 0
    assert validate(tmp_path, LOG, SHOWN, input={"as_of": "2026-05-10"}).refused("Missing days")


def test_a_real_fall_passes_with_a_note_and_thinned_events_do_not(tmp_path):
    log = play_log(users=2000)
    log = pd.concat([log.assign(ts=log.ts + pd.Timedelta(seconds=at)) for at in range(3)], ignore_index=True)
    is_early = day_of(log) < 70
    done = validate(tmp_path, log[is_early | log["user_id"].str.endswith("7")])
    assert done.code == 0 and "from 2026-04-13 to 2026-04-25, taken as no outage: events go on" in done.out
    assert validate(tmp_path, log[is_early | (log.index % 10 == 0)]).code == 2


def test_one_silent_source_is_a_warning(tmp_path):
    log = LOG.assign(source=np.where(LOG["action"] == "click", "ads", "game"))
    done = validate(tmp_path, log[(log["source"] == "game") | ~DAY.between(30, 39)])
    assert done.code == 0 and "'ads' has few or no events from 2026-03-04 to 2026-03-13" in done.out


AWKWARD = {
    "one item and one action": lambda: (LOG[["user_id", "ts"]], None),
    "guests": lambda: (LOG.assign(user_id=LOG["user_id"].mask(LOG.index % 2 == 0)), None),
    "50 users": lambda: (play_log(users=50), None),
    "a week": lambda: (play_log(days=7), None),
    "a week of dates": lambda: (play_log(days=7).assign(ts=lambda log: log["ts"].dt.date), None),
    "dates": lambda: (LOG[["user_id", "ts"]].assign(ts=LOG["ts"].dt.date), None),
    "a bot": lambda: (pd.concat([LOG, LOG[DAY.between(20, 28)].assign(user_id="bot")]), SHOWN),
    "labels for strangers": lambda: (
        LOG,
        SHOWN.assign(user_id=SHOWN["user_id"].mask(SHOWN.index % 2 == 0, SHOWN.index.astype(str))),
    ),
    "a device with a reset clock": lambda: (pd.concat([LOG, LOG.head(2).assign(ts=START.replace(year=2001))]), None),
    "repeats under event IDs": lambda: (pd.concat([LOG, LOG]).reset_index(names="event_id"), None),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_log_passes(name, tmp_path):
    done = validate(tmp_path, *AWKWARD[name]())
    assert done.code == 0, done.err


def test_a_million_items(tmp_path):
    log = LOG.sample(1_000_000, replace=True, random_state=0, ignore_index=True).drop(columns="item_id")
    assert "1,000,000 events" in validate(tmp_path, log.reset_index(names="item_id")).out


def test_users_text_stays_text_in_the_report(tmp_path):
    log = LOG.assign(item_id="<script>alert(1)</script>", action="=1+1")
    assert validate(tmp_path, pd.concat([log, log, log.head(1).assign(ts=None)])).refused("Duplicates")
    page = (tmp_path / "report/validation.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "1 bad rows were set aside" in page
    assert ",'=1+1," in (tmp_path / "report/set-aside.csv").read_text()


def test_python_takes_frames_and_returns_the_checks(home):
    validation = ugl.validate(LOG, SHOWN)
    assert validation.passed and sum(validation.daily_events.values()) == len(LOG)
    assert [path.name for path in home.glob("validations/*/*.html")] == ["validation.html"]
    assert command("validate").refused("--events")


def with_days(users, start, stop, value):
    users = np.array(users)
    users[start:stop] = value
    return users


STEADY, OFFICE = [400] * 120, [400, 420, 410, 400, 350, 30, 0] * 17
RHYTHMS = {
    "office hours": OFFICE,
    "one office week": OFFICE[:9],
    "a long weekend": with_days(OFFICE, 60, 64, 0),
    "a launch that decays": [5000, 9000, 6000, 1200, 700, *[300] * 60],
    "a slow start": [1, 0, 0, 0, 2, *[0] * 40, 3, 0, 5, *STEADY],
    "a course that ends": with_days(STEADY, 60, 120, 40),
    "a course that has just ended": with_days(STEADY, 112, 120, 40),
    "a summer break": with_days(STEADY, 40, 80, 12),
    "two weeks of holidays": with_days(STEADY, 40, 54, 45),
    "a sale": with_days(STEADY, 60, 80, 4000),
    "a long decline": [int(3000 * 0.95**day) for day in range(200)],
    "tournaments": ([300] * 6 + [0] * 4) * 12,
    "a weekly dump": [900, 0, 0, 0, 0, 0, 0] * 12,
    "a monthly dump": ([900] + [0] * 29) * 8,
    "partial first and last days": [3, *STEADY, 1],
    "few users": np.random.default_rng(0).poisson(1.5, 300),
    "one day": [50],
    "a shop with two closing days": with_days(with_days([5000] * 90, 20, 21, 0), 60, 62, 0),
    "wild swings": np.exp(np.random.default_rng(1).normal(4, 1.1, 400)).astype(int),
}
OUTAGES = {
    "one day of a large log": (with_days([5000] * 60, 30, 31, 0), 1),
    "three days of a small one": (with_days([25] * 60, 30, 33, 0), 3),
    "a month": (with_days(STEADY, 20, 50, 0), 30),
    "two days of a single week": (with_days([900] * 7, 3, 5, 0), 2),
    "a working week": (with_days(OFFICE, 56, 61, 0), 5),
    "a trickle to the end": (with_days(STEADY, 100, 120, 20), 19),
    "a platform lost for five days": (with_days(STEADY, 40, 45, 40), 5),
    "a gap after a course has ended": (with_days(with_days(STEADY, 60, 120, 40), 90, 95, 0), 5),
    "a gap as a course ends": (with_days(with_days(STEADY, 60, 120, 40), 60, 64, 0), 4),
    "two outages": (with_days(with_days(STEADY, 20, 24, 0), 70, 74, 9), 8),
}


def outage_days(users, first_day=date(2026, 2, 2)):
    return sum(
        lull.days for lull in find_lulls(first_day, 3 * np.array(users), np.array(users), 0.25) if not lull.explanation
    )


@pytest.mark.parametrize("name", RHYTHMS)
def test_a_logs_own_rhythm_is_no_outage(name):
    assert outage_days(RHYTHMS[name]) == 0


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_is_found_to_the_day(name):
    users, days = OUTAGES[name]
    assert outage_days(users) == days


def test_only_a_log_that_rests_weekly_may_close_for_the_year_end():
    assert outage_days(with_days(OFFICE, 50, 61, 0), date(2025, 11, 3)) == 0
    assert outage_days(with_days(STEADY, 50, 61, 0), date(2025, 11, 3)) == 11


@pytest.mark.skipif("UGL_TEST_DATA" not in os.environ, reason="UGL_TEST_DATA is not set")
@pytest.mark.slow
def test_real_logs_pass_until_ten_days_are_cut_out():
    folders = [path.parent for path in Path(os.environ["UGL_TEST_DATA"]).glob("data/*/labels.parquet")]
    assert folders
    for folder in folders:
        events, labels = pd.read_parquet(folder / "events.parquet"), folder / "labels.parquet"
        assert ugl.validate(events, labels).passed
        days_after_middle = (events["ts"] - events["ts"].median().normalize()).dt.days
        with pytest.raises(ugl.InputError, match=r"Missing days|Sudden drops"):
            ugl.validate(events[~days_after_middle.between(0, 9)], labels)
