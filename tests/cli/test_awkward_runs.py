"""Awkward logs go through the whole pipeline. The rest of their kind are in test_validation.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import command, impressions, play_log, saved

pytestmark = pytest.mark.usefixtures("in_process")


def run(folder, events, **config):
    settings = saved(folder / "config.json", json.dumps({"preset": "smoke", **config}))
    done = command("run", "--events", saved(folder / "log.csv", events), "--config", settings, "--json")
    assert done.code == 0, done.err
    result = json.loads(done.out)
    assert 0 <= result["scorer"]["test_auc"] <= 1
    return Path(result["report"]).read_text()


def test_a_week_of_dates_from_fifty_users_with_one_item_and_one_action(tmp_path, home):
    log = play_log(users=50, days=7)
    report = run(tmp_path, pd.DataFrame({"Player": log["user_id"], "Date": log["ts"].dt.date}))
    assert "The horizon is 1 day" in report


def test_clicks_alone_with_a_bot_odd_names_and_side_tasks(tmp_path, home):
    log = play_log().replace({"g0": "<script>alert(1)</script>", "g1": "=1+1"})
    log = pd.concat([log, log.sample(frac=0.11, random_state=0).assign(user_id="bot")])
    sides = [{"kind": "category", "horizon_days": 5}, {"kind": "churn", "horizon_days": 5}]
    report = run(tmp_path, log, task={"kind": "sampled_clicks", "side_tasks": sides})
    assert "sampled negatives" in report and "category_5d" in report
    assert "<script>alert" not in report


def test_a_million_items_labels_of_strangers_and_a_candidate_that_diverges(tmp_path, home):
    rng, size = np.random.default_rng(0), 1_000_000
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(60 * 86_400, size=size), unit="s")
    log = pd.DataFrame({"user_id": rng.integers(20_000, size=size), "item_id": np.arange(size), "ts": times})
    labels = impressions(log, rows=1500)
    labels.loc[::3, "user_id"] += 1_000_000
    settings = {"preset": "smoke", "pretrain": {"learning_rate": 1e30}, "scorer": {"members": ["encoder", "adfm"]}}
    files = {"events": saved(tmp_path / "log.parquet", log), "labels": saved(tmp_path / "labels.parquet", labels)}
    files["config"] = saved(tmp_path / "config.json", json.dumps(settings))
    done = command("run", "--json", *(f"--{name}={path}" for name, path in files.items()))
    assert done.code == 0, done.err
    result = json.loads(done.out)
    failures = {candidate["name"]: candidate["failure"] for candidate in result["candidates"]}
    assert "not finite" in failures["ugl+msdp"] and result["winner"] == "scratch"
    assert result["encoder_version"] is None and result["encoder"]["evaluation"]["decision"]["outcome"] == "untrained"
    assert not result["promoted"], "the labels are random"
