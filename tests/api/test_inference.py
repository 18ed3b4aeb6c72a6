"""embed, predict, ui and the pyfunc models, on a real run's champion."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlflow.pyfunc.scoring_server import invocations
from services import answers, free_port, running, succeeds

import ugl
from ugl.cli import main
from ugl.encoding.bundle import BundleInfo
from ugl.evaluation.metrics import auc
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.models import ENCODER, Model

AS_OF = "2026-03-01T00:00:00Z"


@pytest.fixture
def events(champion):
    return pd.read_parquet(champion.data / "events.parquet")


@pytest.fixture
def rows(champion):
    """The test rows, shuffled."""
    labels = pd.read_parquet(champion.data / "labels.parquet")
    cutoff = BundleInfo.read(Registry().bundle(Model("default"))).cutoff
    return labels[labels.ts >= cutoff].sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture
def pyfunc(champion, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Registry().store.uri)
    return lambda kind: mlflow.pyfunc.load_model(f"models:/ugl-{kind}@champion")


def test_predict_keeps_the_rows_and_reproduces_the_reported_auc(champion, rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    files = [f"--events={champion.data}/events.parquet", f"--rows={tmp_path}/rows.csv", f"--out={tmp_path}/out.parquet"]
    assert main(["predict", *files]) == 0
    scored = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(scored.drop(columns="score"), rows, check_dtype=False)
    assert auc(rows.label, scored.score) == pytest.approx(champion.result["scorer"]["test_auc"], abs=1e-4)


def test_predict_explains_scores_strangers_and_keeps_a_score_column(events, rows):
    rows = pd.concat([rows[:3], rows[:1], rows[:1].assign(user_id="007", item_id="unheard of")]).assign(score="mine")
    scored = ugl.predict(pl.from_pandas(events), rows, explain=True, version=1).to_pandas()
    assert scored.score.between(0, 1).all() and scored.score[0] == scored.score[3]
    assert list(scored.input_score) == ["mine"] * 5 and scored.user_id[4] == "007"
    assert scored.kept_behaviours[:3].str.len().max() > 0


def test_embed_sees_nothing_from_the_as_of_time_on(champion, events, tmp_path):
    assert (
        main(["embed", f"--events={champion.data}/events.parquet", f"--as-of={AS_OF}", f"--out={tmp_path}/v.parquet"])
        == 0
    )
    written, past = pd.read_parquet(tmp_path / "v.parquet"), events[events.ts < AS_OF]
    assert list(written.columns) == ["user_id", "embedding"] and sorted(written.user_id) == sorted(set(past.user_id))
    expected = ugl.embed(past, AS_OF).to_pandas()
    np.testing.assert_allclose(np.stack(written.embedding), np.stack(expected.embedding), atol=1e-5)
    assert ugl.embed(events, "2020-01-01").num_rows == 0


def test_mistakes_are_named(events, rows):
    with pytest.raises(ugl.InputError, match="no `item_id` column"):
        ugl.predict(events, rows.drop(columns="item_id"))
    with pytest.raises(ugl.InputError, match="no version 7"):
        ugl.embed(events, version=7)


def test_a_missing_or_damaged_champion_is_refused(smoke_run, home, capsys):
    embed = ["embed", f"--events={smoke_run.data}/events.parquet"]
    assert main(embed) == main(["ui"]) == 2
    assert "There is no champion" in capsys.readouterr().err

    shutil.copytree(smoke_run.home / "mlflow", home / "mlflow")
    for weights in home.rglob("*.safetensors"):
        weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    assert main(embed) == 2
    printed = capsys.readouterr()
    assert "Version 1 of ugl-encoder is damaged" in printed.err and not printed.out


def test_the_pyfunc_encoder_equals_embed_and_wants_ids_as_text(events, pyfunc):
    encoder, expected = pyfunc("encoder"), ugl.embed(events, AS_OF).to_pandas()
    for frame in (events, events.astype({"ts": str})):
        found = encoder.predict(frame, params={"as_of": AS_OF})
        assert list(found.user_id) == list(expected.user_id)
        np.testing.assert_allclose(np.stack(found.embedding), np.stack(expected.embedding), atol=1e-5)
    assert list(encoder.predict(events[:2].assign(user_id=["007", "7"])).user_id) == ["007", "7"]
    with pytest.raises(mlflow.MlflowException, match="user_id"):
        encoder.predict(events[:2].assign(user_id=7.0))


def test_a_loaded_model_does_not_hide_the_installed_ugl(pyfunc):
    pyfunc("encoder")
    assert not [entry for entry in sys.path if entry.endswith("ugl.zip")]


def test_the_pyfunc_scorer_equals_predict(events, rows, pyfunc):
    scorer, asked = pyfunc("scorer"), rows.drop(columns="label").assign(record="row")
    found = scorer.predict(pd.concat([events.assign(record="event"), asked]))
    np.testing.assert_allclose(found.score, ugl.predict(events, rows)["score"], atol=1e-6)
    assert scorer.predict(asked[:1].assign(user_id="a newcomer")).score.between(0, 1).all()
    with pytest.raises(ugl.InputError, match="lacks the history of 1 of 1 users"):
        scorer.predict(asked[-1:].assign(user_id=events.user_id[0]))
    with pytest.raises(ugl.InputError, match="'event' for the history"):
        scorer.predict(asked.assign(record="rows"))


def test_the_scorer_answers_json_as_mlflows_server_passes_it(events, rows, pyfunc):
    scorer, events, rows = (
        pyfunc("scorer"),
        events[events.user_id.isin(rows.user_id[:3])],
        rows[:3].drop(columns="label"),
    )
    stacked = pd.concat([events.assign(record="event"), rows.assign(record="row")])
    body = f'{{"dataframe_records": {stacked.to_json(orient="records", date_format="iso")}}}'
    answer = invocations(body, "application/json", scorer, scorer.metadata.get_input_schema())
    scores = [row["score"] for row in json.loads(answer.response)["predictions"]]
    np.testing.assert_allclose(scores, ugl.predict(events, rows)["score"], atol=1e-6)


def test_a_model_loads_where_ugl_is_not_installed(champion, events, tmp_path):
    script = """if True:
        import sys, mlflow, pandas
        model = mlflow.pyfunc.load_model(sys.argv[1])
        print(len(model.predict(pandas.read_parquet(sys.argv[2]))), sys.modules["ugl"].__file__)
    """
    # -S skips the .pth files that an editable install relies on.
    libraries = {"PYTHONPATH": str(Path(mlflow.__file__).parents[1]), "MLFLOW_DISABLE_TELEMETRY": "true"}
    command = [
        sys.executable,
        "-S",
        "-c",
        script,
        Registry().bundle(ENCODER).parents[1],
        champion.data / "events.parquet",
    ]
    done = subprocess.run(
        command, env=libraries | {"HOME": str(tmp_path)}, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"{events.user_id.nunique()} ") and "ugl.zip" in done.stdout, done.stderr


def test_the_ui_shows_the_report_on_loopback_and_stops_with_its_server(champion, tmp_path, capsys):
    port = free_port()
    with running([sys.executable, "-m", "ugl", "ui", "--port", port], port, tmp_path, answers(port, "/health")) as ui:
        with urlopen(f"{ui.url}/get-artifact?path=report.html&run_id={champion.result['run_id']}") as page:
            assert b"Training report" in page.read()
        assert main(["ui", "--port", str(port)]) == 2 and "--port" in capsys.readouterr().err
        ui.process.send_signal(signal.SIGTERM)
        assert ui.process.wait(60) == 0 and not succeeds(answers(port, "/health"))
