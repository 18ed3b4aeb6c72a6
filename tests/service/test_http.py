"""`ugl serve` as a process, with the real stores."""

import http.client
import json
import signal
import threading
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import services
from logs import START, command, impressions, play_log
from planted import Stages, smoke
from published import write_store_file

import ugl

pytestmark = pytest.mark.usefixtures("in_process")
WHOLE = play_log(users=300, days=80)
LOG = WHOLE[WHOLE.ts < START + pd.Timedelta(days=75)]
USER, LEAVER = LOG.user_id[LOG.ts > START + pd.Timedelta(days=72)].unique()[:2]
LATER = (START + pd.Timedelta(days=80, hours=1)).isoformat()
ROWS = [{"user_id": USER, "item_id": f"g{number}", "ts": LATER, "slot": "top"} for number in range(5)]
PREDICT = "/v1/models/default:predict"


def train(folder, seed, **options):
    labels = impressions(LOG, 2000, seed)
    labels = labels.assign(slot=np.where(labels.label != (labels.index % 4 == 0), "top", "side"))
    config = smoke(candidates=["history-summary"], scorer={"members": ["trees"]}, seed=seed)
    Stages(
        folder,
        config,
        *(pa.Table.from_pandas(each, preserve_index=False) for each in (LOG, labels)),
        only=None,
        **options,
    )


def call(server, path, body=None, **options):
    connection = http.client.HTTPConnection(services.HOST, server.port, timeout=30)
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, content, **options)
    with connection.getresponse() as response:
        text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if "json" in response.headers["Content-Type"] else text


def soon(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder / "home"))
        train(folder / "first", 0)
        ugl.promote(1)
        with services.ugl_server(folder) as it:
            it.folder = folder
            yield it


def test_it_speaks_kserves_protocol(server):
    assert call(server, "/v1/models") == (200, {"models": ["default"]})
    assert call(server, "/v1/models/default")[1]["ready"] and call(server, "/ready")[0] == 200
    now = {"user_id": USER, "item_id": "g1", "slot": None}
    code, answer = call(server, PREDICT, {"instances": [*ROWS[:1], now, now | {"user_id": 7}]})
    assert code == 200 and [each["status"] for each in answer["predictions"]] == ["ok", "stale", "unknown_user"]
    assert answer["model_version"] == 1 and pd.Timestamp(answer["as_of"]) > LOG.ts.max()
    assert [each["rank"] for each in call(server, "/v1/recommend", {"user_id": USER, "top": 2})[1]["items"]] == [1, 2]
    assert 'ugl_model_version{model="ugl-scorer"} 1.0' in call(server, "/metrics")[1]
    described = call(server, "/openapi.json")[1]
    assert "PredictRequest" in described["components"]["schemas"] and call(server, "/docs")[0] == 200
    posts = {path for path, methods in described["paths"].items() if set(methods) != {"get"}}
    assert posts == {"/v1/models/{task}:predict", "/v1/recommend"}


@pytest.mark.parametrize(
    ("path", "body", "code", "cause"),
    [
        (PREDICT, "{", 400, "Invalid JSON"),
        (PREDICT, "[" * 100_000, 400, "Invalid JSON"),
        (PREDICT, {"instances": []}, 400, "instances"),
        (PREDICT, {"instances": [{"item_id": "g1"}]}, 400, "instances.0.user_id"),
        (PREDICT, {"instances": [ROWS[0] | {"user_id": 1.5}]}, 400, "instances.0.user_id"),
        (PREDICT, {"instances": [{"user_id": USER}]}, 400, "no `item_id`"),
        (PREDICT, {"instances": [{"user_id": USER, "item_id": "g1"}]}, 400, "no 'slot'"),
        (PREDICT, {"instances": [ROWS[0] | {"ts": "2026-02-10"}]}, 400, "before the served as-of time"),
        (PREDICT, {"instances": [ROWS[0] | {"ts": "soon"}]}, 400, "Cannot read the time"),
        (PREDICT, {"instances": [ROWS[0] | {"ts": 10**30}]}, 400, "Cannot read the time"),
        (PREDICT, {"instances": ROWS, "events": [{"user_id": USER, "ts": LATER}]}, 400, "no `action`"),
        (PREDICT, {"instances": ROWS, "evnets": []}, 400, "evnets"),
        (PREDICT, {"instances": ROWS * 201}, 413, "1000"),
        ("/v1/models/other:predict", {"instances": ROWS}, 404, "'default'"),
        ("/v1/recommend", {"user_id": USER, "top": 0}, 400, "top"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(server, path, body, code, cause):
    status, answer = call(server, path, body)
    assert status == code and cause in answer["error"]


def test_an_oversized_request_is_refused_before_it_is_read(server):
    assert call(server, PREDICT, "", headers={"Content-Length": str(10**10)})[0] == 413


def test_changes_take_effect_under_load_with_no_failed_or_mixed_answer(server, tmp_path):
    answers = []
    stop = threading.Event()

    def load():
        while not stop.wait(0.02):
            answers.append(call(server, PREDICT, {"instances": ROWS}))

    expected = {}

    def takes_effect(version, log):
        as_of = log.ts.max() + pd.Timedelta(seconds=1)
        soon(
            lambda: (
                answers
                and (answers[-1][1].get("model_version"), pd.Timestamp(answers[-1][1].get("as_of"))) == (version, as_of)
            )
        )

    threads = [threading.Thread(target=load) for _ in range(2)]
    with ExitStack() as stack:
        for thread in threads:
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        train(tmp_path, 1, encoder="champion")
        ugl.promote(2, task="default")
        takes_effect(2, LOG)
        ugl.refresh(WHOLE)
        takes_effect(2, WHOLE)
        ugl.rollback(task="default")
        takes_effect(1, WHOLE)
        ugl.erase(LEAVER)
        assert (
            call(server, PREDICT, {"instances": [ROWS[0] | {"user_id": LEAVER}]})[1]["predictions"][0]["status"]
            == "unknown_user"
        )
    for code, answer in answers:
        assert code == 200, answer
        expected.setdefault((answer["model_version"], answer["as_of"]), answer["predictions"])
        assert answer["predictions"] == expected[answer["model_version"], answer["as_of"]]
    assert len({json.dumps(each) for each in expected.values()}) == len(expected) == 4


def test_it_stops_gracefully_and_has_logged_no_user(server):
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(30) == 0
    logged = next(server.folder.glob("server-*.log")).read_text()
    assert "Listening on http://127.0.0.1" in logged and USER not in logged and "Traceback" not in logged


def test_with_redis_down_or_empty_it_answers_503_and_recovers_by_itself(home, tmp_path, monkeypatch):
    def answers(code):
        soon(lambda: call(server, PREDICT, {"instances": ROWS})[0] == call(server, "/ready")[0] == code)

    with ExitStack() as stack:
        redis = stack.enter_context(services.redis(tmp_path / "redis"))
        monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(write_store_file(tmp_path / "repo", redis)))
        train(tmp_path / "run", 0)
        ugl.promote(1)
        server = stack.enter_context(services.ugl_server(tmp_path))
        answers(200)
        scores = [each["score"] for each in call(server, PREDICT, {"instances": ROWS})[1]["predictions"]]
        assert scores == pytest.approx(
            ugl.predict(LOG, pd.DataFrame(ROWS), config={"input": {"as_of": LATER}})["score"].to_pylist()
        )
        redis.process.send_signal(signal.SIGSTOP)
        answers(503)
        redis.process.send_signal(signal.SIGCONT)
        answers(200)
        redis.stop()
        answers(503)
        stack.enter_context(services.redis(tmp_path / "redis", redis.port))
        soon(lambda: "ugl refresh" in call(server, PREDICT, {"instances": ROWS})[1]["error"])
        ugl.refresh(LOG)
        answers(200)
        ugl.erase(USER)
        assert call(server, PREDICT, {"instances": ROWS})[1]["predictions"][0]["status"] == "unknown_user"
    assert services.PASSWORD not in next(tmp_path.glob("server-*.log")).read_text()


def test_there_is_nothing_to_serve_without_a_run(home):
    assert command("serve").refused("ugl run")
