import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pyarrow.parquet as pq
import pytest

from ugl.data.examples.download import download
from ugl.schema.errors import InputError, UglError

RACES = """pid,session_start,session_end
7,2021-08-01T10:00:00Z,2021-08-01T11:00:00Z
7,2021-08-01T10:00:00Z,2021-08-01T11:00:00Z
7,2021-08-09T23:59:59Z,2021-08-10T01:00:00Z
8,2021-07-07T10:00:00Z,2021-07-07T11:00:00Z
"""
SHOOTER = """pid,session_start,session_end,main_quests_completed,side_quests_completed,expeditions_completed,\
b_coop,emote_uses,deaths,down_but_not_outs
ab,2021-07-14T10:00:00Z,2021-07-14T12:00:00Z,2,0,0,TRUE,0,5,0
"""


@pytest.fixture
def publisher(tmp_path):
    """A folder, and the URL at which it is served."""
    folder = tmp_path / "published"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_sessions_become_events_and_churn_labels(publisher, tmp_path):
    folder, url = publisher
    (folder / "telemetry-gran-turismo-sport.csv.gz").write_bytes(gzip.compress(RACES.encode()))
    download("granturismo-churn", tmp_path / "out", url)

    assert pq.read_table(tmp_path / "out/events.parquet")["user_id"].to_pylist() == ["gran_1", "gran_1", "gran_2"]
    labels = pq.read_table(tmp_path / "out/labels.parquet").to_pylist()
    assert [(row["user_id"], f"{row['ts']:%m-%d}", row["label"], row["split"]) for row in labels] == [
        ("gran_1", "08-03", 0, "train"),
        ("gran_1", "08-09", 0, "train"),
        ("gran_1", "08-16", 1, "valid"),
        ("gran_1", "08-23", 1, "test"),
        ("gran_1", "08-30", 1, "test"),
        ("gran_2", "08-03", 1, "train"),
    ]
    assert "CC BY 4.0" in (tmp_path / "out/CREDIT.txt").read_text()


def test_a_sessions_counters_are_dated_at_its_end(publisher, tmp_path):
    folder, url = publisher
    (folder / "telemetry-outriders.csv.gz").write_bytes(gzip.compress(SHOOTER.encode()))
    download("outriders-churn", tmp_path, url)
    hours = {row["action"]: row["ts"].hour for row in pq.read_table(tmp_path / "events.parquet").to_pylist()}
    assert hours == {"session_start": 10, "coop_session_end": 12, "main_quest": 12, "death": 12}


@pytest.mark.parametrize(
    "body",
    [None, b"<html>Sign in</html>", gzip.compress(RACES.encode())[:-20], gzip.compress(b"pid,other\n1,2\n")],
    ids=["missing", "not gzip", "cut short", "other columns"],
)
def test_a_bad_download_writes_nothing(publisher, tmp_path, body):
    folder, url = publisher
    if body:
        (folder / "telemetry-gran-turismo-sport.csv.gz").write_bytes(body)
    with pytest.raises(UglError, match="Could not get granturismo-churn"):
        download("granturismo-churn", tmp_path / "out", url)
    assert not (tmp_path / "out").exists()


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="outriders-churn"):
        download("outrider", tmp_path)
