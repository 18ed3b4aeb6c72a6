"""`ugl run` and `ugl refresh` when nothing goes wrong, and when the input does."""

import json
import os
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest
from commands import reuse_stages

import ugl
from ugl.cli import main
from ugl.cli.summaries import run_summary
from ugl.config.loading import load_config
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.run import RunResult


def test_a_run_reports_its_result_on_stdout_and_its_progress_on_stderr(smoke_run):
    result = smoke_run.result
    assert (result["promoted"], result["encoder_version"]) == (True, 1)
    assert {candidate["name"] for candidate in result["candidates"]} == set(load_config("smoke").candidates)
    assert result["winner"] in load_config("smoke").candidates
    assert result["scorer"]["valid_auc"] > 0.5 and result["scorer"]["test_auc"] > 0.5
    assert "==> Publish" in smoke_run.stderr
    assert "KFP" not in smoke_run.stderr and "Warning" not in smoke_run.stderr
    table = run_summary(RunResult(**result))
    assert f"{result['scorer']['test_auc']:.4f}" in table and result["report"] in table


def test_the_kubeflow_ui_gets_metrics_a_roc_curve_and_the_report(smoke_run):
    (output,) = smoke_run.home.glob("runs/*/*/evaluate/executor_output.json")
    written = json.loads(output.read_text(), parse_constant=pytest.fail)
    artifacts = {name: listed["artifacts"][0] for name, listed in written["artifacts"].items()}
    assert artifacts["metrics"]["metadata"]["scorer test_auc"] == smoke_run.result["scorer"]["test_auc"]
    assert len(artifacts["roc"]["metadata"]["confidenceMetrics"]) > 10
    assert "<html" in output.with_name("report").read_text()
    assert smoke_run.result["run_id"] in (output.parents[1] / "register/mlflow_run").read_text()


def test_data_frames_give_the_same_run_and_refresh_serves_later_features(smoke_run, home, capfd):
    reuse_stages(smoke_run.home, home)
    events, labels, items, users = (
        pq.read_table(smoke_run.data / f"{name}.parquet") for name in ("events", "labels", "items", "users")
    )
    shuffled = events.to_pandas().sample(frac=1, random_state=0)
    result = ugl.run(shuffled, pl.from_arrow(labels), items, users.to_pandas(), config="smoke")
    assert result.scorer.test_auc == smoke_run.result["scorer"]["test_auc"]
    out, err = capfd.readouterr()
    assert out == "" and "==> Scorer\nreused" in err

    user = events["user_id"][0].as_py()
    main(["lookup", user, "--json"])
    (before,) = json.loads(capfd.readouterr().out)
    later = (shuffled["ts"].max() + timedelta(days=7)).isoformat()
    assert main(["refresh", "--events", str(smoke_run.data / "events.parquet"), "--as-of", later, "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["served"]
    main(["lookup", user, "--json"])
    (after,) = json.loads(capfd.readouterr().out)
    assert after["as_of"] > before["as_of"] and after["encoder_version"] == before["encoder_version"]

    assert main(["clean", "--keep", "0"]) == 0
    assert not [*home.glob("runs/*"), *home.glob("stages/*")]
    capfd.readouterr()
    main(["lookup", user, "--json"])
    assert json.loads(capfd.readouterr().out) == [after]
    assert ugl.embed(events).num_rows > 0


def test_a_failed_validation_exits_2_and_trains_nothing(smoke_run, home, tmp_path, capfd):
    labels = pq.read_table(smoke_run.data / "labels.parquet").to_pandas()
    labels.assign(user_id="stranger-" + labels["user_id"]).to_parquet(tmp_path / "labels.parquet")
    code = main(["run", *smoke_run.arguments, f"--labels={tmp_path}/labels.parquet"])
    out, err = capfd.readouterr()
    assert (code, out) == (2, "")
    assert "Traceback" not in err and "Pretrain" not in err
    (report,) = home.glob("**/validation.html")
    assert str(report) in err
    assert Registry().versions() == []


@pytest.mark.parametrize(
    ("option", "content", "expected"),
    [("config", "sead: 1", "'seed'"), ("events", "usr_id,ts\na,2026-01-01\n", "usr_id")],
)
def test_a_mistake_is_answered_before_anything_heavy_loads(option, content, expected, home, tmp_path):
    (tmp_path / "given.csv").write_text(content)
    script = "import sys, ugl.cli; print(ugl.cli.main(sys.argv[1:]), *sys.modules)"
    command = [sys.executable, "-c", script, "run", f"--{option}={tmp_path}/given.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    code, *modules = done.stdout.split()
    assert code == "2" and expected in done.stderr
    assert not {"feast", "great_expectations", "kfp", "mlflow", "torch"} & set(modules)


def test_clean_keeps_the_newest_of_each_kind(home):
    for age, name in enumerate(("new", "old")):
        for path in (home / "stages" / name / "finished", home / "set-aside" / name, home / "feast" / name):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        for path in home.glob(f"*/{name}"):
            os.utime(path, (0, 1000 - age))
    assert main(["clean", "--keep", "1"]) == 0
    left = {str(path.relative_to(home)) for path in home.glob("*/*")}
    assert left == {"stages/new", "set-aside/new", "feast/new", "feast/old"}


def test_a_home_of_a_newer_format_is_refused(smoke_run, home, capsys):
    assert (smoke_run.home / "format-version").read_text() == "2\n"
    home.mkdir()
    (home / "format-version").write_text("3\n")
    for command in (["run"], ["lookup", "someone"], ["clean"], ["rollback"], ["status"]):
        assert main(command) == 2
        assert "Upgrade ugl" in capsys.readouterr().err
    assert [path.name for path in home.iterdir()] == ["format-version"]
