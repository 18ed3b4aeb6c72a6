"""What the Kubeflow UI gets from the DAG that a cluster runs."""

import pandas as pd
import pytest
from logs import play_log, saved
from planted import smoke

import ugl
from ugl.components.views import _as_text
from ugl.pipelines.dags import refresh_dag, training_dag
from ugl.pipelines.deployment import Deployment
from ugl.pipelines.local import LOCAL, execute
from ugl.pipelines.processes import InProcess

LOG = play_log(users=300, days=70)
CONFIG = smoke(candidates=["history-summary"], scorer={"members": ["trees"]})


def run(folder, events, dag=training_dag, deployment=LOCAL):
    folder.mkdir()
    return execute(dag(CONFIG, deployment), {"events": [str(events)]}, InProcess(), folder)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (LOG.drop(columns="ts"), "ts"),
        (LOG[~(LOG.ts - LOG.ts.min()).between(pd.Timedelta(days=30), pd.Timedelta(days=40))], "failed validation"),
    ],
    ids=["unreadable", "outage"],
)
def test_a_bad_log_leaves_its_report_and_fails_at_the_gate(home, tmp_path, log, cause):
    with pytest.raises(ugl.InputError, match=f"(?s){cause}.*output of the step Validate") as refusal:
        run(tmp_path / "run", saved(tmp_path / "log.csv", log), deployment=Deployment(retries=0))
    assert "validation.html" not in str(refusal.value)
    (outputs,) = (tmp_path / "run").glob("ugl-training-*")
    assert {step.name for step in outputs.iterdir()} - {"gate"} == {"ingest", "validate"}
    assert "fail" in (outputs / "validate/report").read_text().lower()


def test_publish_and_refresh_say_what_they_did_and_why(home, tmp_path):
    events = saved(tmp_path / "log.csv", LOG)
    summary = run(tmp_path / "run", events)["publication"].with_name("summary").read_text()
    assert "### Task default, version 1\n\nPromoted" in summary and "### Encoder, version 1" in summary
    (refreshed,) = run(tmp_path / "refresh", events, refresh_dag).values()
    assert "### Drift\n\nNo warning." in refreshed.with_name("summary").read_text()


def test_words_of_the_log_stay_text():
    assert _as_text("<img>\n\n# [a](http://b)") == r"\<img\> \# \[a\](http\://b)"
