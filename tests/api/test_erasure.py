"""One command leaves no trace of a user, and nothing later brings them back."""

import numpy as np
import pandas as pd
import pyarrow as pa
from logs import START, command, play_log, saved
from planted import Stages, smoke
from services import mlflow_server
from traces import files_with

import ugl
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.models import Model
from ugl.scoring.scorer import Scorer

SECRET, EMAIL = "secret-user", "secret@example.test"
LOG = play_log(users=300, days=70)
LOG = LOG.replace({LOG.user_id.mode()[0]: SECRET})
USERS = pd.DataFrame({"user_id": LOG.user_id.unique()})
SPEND = 98765.25
USERS = USERS.assign(spend=np.where(USERS.user_id == SECRET, SPEND, USERS.index))
USERS = USERS.assign(country=USERS.index % 3, email=(USERS.user_id + "@x.test").mask(USERS.user_id == SECRET, EMAIL))
CONFIG = smoke(candidates=["history-summary"], scorer={"members": ["trees"]})


def holds_secret():
    state = Scorer.load(Registry().bundle(Model("default"), 1)).state
    return SECRET in state.users["user_id"].to_pylist() or state.first_events(pa.array([SECRET])).null_count == 0


def test_nothing_in_the_home_names_an_erased_user_then_or_later(home, tmp_path):
    log = saved(tmp_path / "log.csv", pd.concat([LOG, LOG[LOG.user_id == SECRET][:1].assign(ts="never")]))
    first = ugl.run(log, users=USERS, config=CONFIG)
    assert command("validate", "--events", log).code == command("tokens", "--events", log).code == 0
    assert holds_secret() and not files_with(Registry().bundle(Model("default")), SECRET, EMAIL)
    rows = USERS[USERS.user_id != SECRET][["user_id"]].assign(ts=START + pd.Timedelta(days=70))
    before = ugl.predict(log, rows)

    assert ugl.erase(SECRET) == {SECRET: True}
    assert files_with(home, SECRET, EMAIL, str(SPEND)) == [] and not holds_secret() and first.report.exists()
    assert ugl.predict(log, rows) == before

    ugl.run(log, users=USERS, config=CONFIG)
    ugl.refresh(pd.read_csv(log, dtype=str))
    for everyone in (ugl.embed, ugl.predict, ugl.recommend, ugl.tokens):
        assert SECRET not in everyone(log)["user_id"].to_pylist()
    log.write_text(log.read_text() + f"x,{SECRET},login,g1,2026-03-01\n{SECRET};login;g1;2026-03-01\n")
    assert command("validate", "--events", log).code == command("tokens", "--events", log).code == 0
    assert files_with(home, SECRET, EMAIL) == [] and ugl.lookup(SECRET)[0]["status"] == "missing"


def test_a_server_a_clusters_artifacts_and_another_machines_copy_lose_them_too(home, tmp_path, monkeypatch):
    with mlflow_server(tmp_path / "server") as server, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server.url)
        tables = (each if each is None else pa.Table.from_pandas(each) for each in (LOG, None, None, USERS))
        outputs = Stages(tmp_path / "run", CONFIG, *tables, only=None).outputs
        (tmp_path / "root/ugl-training").mkdir(parents=True)
        outputs.rename(tmp_path / "root/ugl-training/one")
        patch.setenv("UGL_PIPELINE_ROOT", str(tmp_path / "root"))
        patch.setenv("UGL_HOME", str(tmp_path / "elsewhere"))
        assert holds_secret()
        patch.setenv("UGL_HOME", str(home))
        ugl.erase(SECRET)
        patch.setenv("UGL_HOME", str(tmp_path / "elsewhere"))
        assert not holds_secret()
    for folder in ("server", "root", "home", "elsewhere"):
        assert files_with(tmp_path / folder, SECRET, EMAIL) == [], folder
    assert [path.name for path in (tmp_path / "root").rglob("*") if path.is_file()] == ["report"]
