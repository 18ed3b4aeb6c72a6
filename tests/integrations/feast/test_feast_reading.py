"""Look-ups, history, and the refusals around Feast's settings and stored formats."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import services
from feast import FeatureStore
from feast.type_map import python_values_to_proto_values
from published import AS_OF, USERS, mark_of, profiles, serve

import ugl
from ugl.cli import main
from ugl.feature_repo.fields import FIELDS, FORMAT_TAG
from ugl.feature_repo.views import profile_view
from ugl.integrations.feast.publisher import publishing
from ugl.integrations.feast.rows import encode
from ugl.integrations.feast.snapshots import Snapshot, Snapshots
from ugl.steps.preflight import check_services

DAY, INSTANT = timedelta(days=1), timedelta(microseconds=1)


def test_lookup_prints_status_and_values_in_the_order_asked(home, capsys):
    now = datetime.now(UTC)
    serve(1, 100, as_of=now - 8 * DAY)
    serve(2, 200, as_of=now)
    assert main(["lookup", "7", "nobody", "007", "7", "--json"]) == 0
    answers = json.loads(capsys.readouterr().out)
    assert [(one["user_id"], one["status"], one["embedding"]) for one in answers] == [
        ("7", "fresh", [201] * 4),
        ("nobody", "missing", None),
        ("007", "fresh", [200] * 4),
        ("7", "fresh", [201] * 4),
    ]
    assert datetime.fromisoformat(answers[0]["as_of"]) == now
    assert main(["lookup", "7", "--version", "1"]) == 0
    shown = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (shown["status"], shown["embedding"]) == ("stale", "[101, 101, 101, 101]")


def test_ids_in_python_may_be_whole_numbers_but_not_floats(home):
    serve(1, 100)
    for users in (7, "7", np.array([7]), pd.Series(["7"]), pa.array([7])):
        assert [answer["events_total"] for answer in ugl.lookup(users)] == [101]
    assert ugl.lookup([]) == []
    with pytest.raises(ugl.InputError, match="whole number"):
        ugl.lookup([7.6561198e16])


def test_threads_each_get_their_own_user(home):
    serve(1, 100)
    with ThreadPoolExecutor(4) as pool:
        found = [answer["events_total"] for (answer,) in pool.map(ugl.lookup, USERS * 100)]
    assert found == list(range(100, 100 + len(USERS))) * 100


def test_lookup_loads_nothing_heavy_but_feast(home):
    serve(1, 100)
    heavy = {"torch", "mlflow", "numba", "kfp", "ibis", "duckdb", "redis", "psycopg", "botocore"}
    script = f"""
import sys, feast, ugl.cli
before = set(sys.modules)
assert ugl.cli.main(["lookup", "7"]) == 0
sys.exit(sorted({heavy} & set(sys.modules) - before) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_lookup_before_any_publish_says_so_and_writes_nothing(home, capsys):
    assert main(["lookup", "7"]) == 2
    assert "Nothing has been published" in capsys.readouterr().err
    assert not home.exists()


@pytest.mark.parametrize("width", [1, 31, 32, 64, 5000])
def test_fast_encoding_equals_feasts_own(tmp_path, width):
    random, snapshots, snapshot = np.random.default_rng(width), Snapshots(str(tmp_path)), Snapshot(3, AS_OF)
    vectors = pa.FixedSizeListArray.from_arrays(random.normal(size=len(USERS) * width).astype(np.float32), width)
    table = profiles(0).set_column(1, "embedding", vectors).drop_columns("top_item")
    snapshots.save(snapshot, [table.append_column("top_item", [["", None, "é", "a", "a", None]])])
    [batch] = next(snapshots.batches(snapshot)).slice(1).to_batches()
    _, rows = encode(batch)
    for field in profile_view("view", 3, AS_OF, "", DAY, "").features:
        expected = python_values_to_proto_values(batch[field.name].to_pylist(), field.dtype.to_value_type())
        assert [row[field.name] for row in rows] == expected


def test_history_answers_every_row_once_and_never_from_the_future(home, tmp_path, capsys):
    serve(1, 900, as_of=AS_OF - 2 * DAY)
    serve(2, 100)
    serve(2, 200, as_of=AS_OF + DAY)
    asked = [
        ("007", AS_OF + DAY, 200),
        ("7", AS_OF, 101),
        ("nobody", AS_OF, None),
        ("7", AS_OF, 101),
        ("7", AS_OF - INSTANT, None),
        ("7", AS_OF + DAY - INSTANT, 101),
        ("NA", AS_OF + 8 * DAY, 202),
        ("NA", AS_OF + 8 * DAY + INSTANT, None),
    ]
    rows = pd.DataFrame(asked, columns=["user_id", "ts", "expected"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert main(["history", "--rows", str(tmp_path / "rows.csv"), "--out", str(tmp_path / "out.parquet")]) == 0
    assert "3 of 8 rows have no values" in capsys.readouterr().err
    joined = pq.read_table(tmp_path / "out.parquet")
    assert joined.column_names == ["user_id", "ts", "expected", *FIELDS]
    assert [(row["user_id"], row["ts"], row["events_total"]) for row in joined.to_pylist()] == asked
    assert joined["embedding"].to_pylist() == [value and [value] * 4 for *_, value in asked]

    store = FeatureStore(home / "feast")
    requests = rows.rename(columns={"ts": "event_timestamp"})
    plain = store.get_historical_features(requests, store.get_feature_service("user_profile")).to_arrow()
    assert len(plain) == len(asked)
    assert plain["events_total"].to_pylist() == plain["expected"].to_pylist()

    earlier = pa.table({"user_id": USERS, "ts": [AS_OF - DAY] * len(USERS)})
    assert ugl.history(earlier)["embedding"].null_count == len(USERS)
    assert mark_of(ugl.history(earlier, version=1).to_pylist()) == (1, 900)
    assert ugl.history(earlier.slice(0, 0)).column_names == ["user_id", "ts", *FIELDS]
    with pytest.raises(ugl.InputError, match="rename stage"):
        ugl.history(earlier.append_column("stage", [USERS]))


def test_newer_formats_are_refused(home):
    serve(1, 100)
    [file] = (home / "feast/snapshots/v1").glob("*.parquet")
    pq.write_table(pq.read_table(file).replace_schema_metadata({FORMAT_TAG: "2"}), file)
    with pytest.raises(ugl.InputError, match="format version 2"):
        ugl.erase("7")
    store = FeatureStore(home / "feast")
    service = store.get_feature_service("user_profile")
    service.tags[FORMAT_TAG] = "2"
    store.registry.apply_feature_service(service, store.project)
    with pytest.raises(ugl.InputError, match="format version 2"):
        ugl.lookup("7")


def test_one_version_number_never_holds_two_encoders(home):
    with publishing() as publisher:
        publisher.snapshots.claim(1, "aaa")
        publisher.snapshots.claim(1, "aaa")
        with pytest.raises(ugl.InputError, match="another MLflow"):
            publisher.snapshots.claim(1, "bbb")


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        (None, 2, "No such file"),
        ("registry: [{secret}", 2, "not valid YAML"),
        ("just {secret}", 2, "names no registry"),
        ("registry: ${{NOT_SET}}/registry.db", 2, "NOT_SET, which is not set"),
        ("registry: r.db\nonline_store: {{type: redis, conection_string: '{secret}'}}", 2, "conection_string"),
        ("registry: r.db\nugl_snapshots: s3://key:{secret}@{at}/ugl", 2, "plain URI"),
        ("registry: r.db\nonline_store: {{type: rediss}}", 2, "rediss"),
        ("registry: r.db\nonline_store: {{type: redis, connection_string: '{at},password={secret}'}}", 1, "Redis"),
        ("registry: {{registry_type: sql, path: 'postgresql+psycopg://ugl:{secret}@{at}/feast'}}", 1, "registry"),
    ],
)
def test_bad_settings_are_named_and_no_password_is(home, tmp_path, monkeypatch, text, code, cause):
    file = tmp_path / "feature_store.yaml"
    if text:
        nobody_listens = f"{services.HOST}:{services.free_port()}"
        file.write_text(text.format(secret=services.PASSWORD, at=nobody_listens) + "\nproject: ugl" * (":" in text))
    monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(file))
    with pytest.raises(ugl.UglError, match=cause) as failure:
        check_services()
    assert failure.value.exit_code == code
    assert services.PASSWORD not in str(failure.value)
