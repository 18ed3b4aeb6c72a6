"""The servers that other teams reach, with the accounts that the manifests give them."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psycopg
import pyarrow as pa
import pytest
import redis
import services
from consumer import read_over_http
from logs import play_log
from manifests import BASE, container_of, on_loopback
from planted import Stages, smoke

import ugl
from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.feast.reader_account import READER, create_reader
from ugl.integrations.feast.stores import open_store

READER_PASSWORD = "only-reads-2718"


def post(server, path, body):
    request = Request(server.url + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=60) as response:
        return json.load(response)


def test_both_servers_answer_and_no_write_gets_through(home, tmp_path, monkeypatch):
    arguments = [word.replace("$(READER_PASSWORD)", READER_PASSWORD) for word in container_of("redis")["args"]]
    with (
        services.postgres(tmp_path / "postgres") as database,
        services.redis(tmp_path / "redis", options=arguments[arguments.index("--user") :]) as online,
    ):
        for name in ("feature_store", "reader_store"):
            text = on_loopback((BASE / f"{name}.yaml").read_text(), postgres=database.port, redis=online.port)
            (tmp_path / name).mkdir()
            (tmp_path / name / "feature_store.yaml").write_text(text)
        writer, reader = (tmp_path / name / "feature_store.yaml" for name in ("feature_store", "reader_store"))
        variables = dict.fromkeys(("POSTGRES_PASSWORD", "REDIS_PASSWORD"), services.PASSWORD)
        variables |= {"READER_PASSWORD": READER_PASSWORD, "UGL_STORAGE": tmp_path, "FEAST_FS_YAML_FILE_PATH": writer}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        create_reader(StoreFile.find(), "an earlier password's")
        create_reader(StoreFile.find(), READER_PASSWORD)

        log = play_log(users=300, days=70)
        config = smoke(candidates=["history-summary"], scorer={"members": ["trees"]})
        Stages(tmp_path / "run", config, pa.Table.from_pandas(log, preserve_index=False), only=None)
        user = log.user_id[0]
        (before,) = ugl.lookup(user)

        monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(reader))
        with services.feast_server(reader.parent) as feast, services.ugl_server(tmp_path) as scores:
            assert post(scores, "/v1/models/default:predict", {"instances": [{"user_id": user}]})["predictions"]
            store = open_store(StoreFile.find())
            (view,) = store.get_feature_service("user_profile").feature_view_projections
            row = {name: [before[name]] for name in (field.name for field in view.features)}
            row |= {"user_id": [user], "events_total": [-1], "event_timestamp": ["2100-01-01T00:00:00Z"]}
            row |= {"as_of": [int(before["as_of"].timestamp())]}
            with pytest.raises(HTTPError) as refusal:
                post(feast, "/write-to-online-store", {"feature_view_name": view.name, "df": row})
            assert "no permissions" in refusal.value.read().decode()
            (after,) = read_over_http(feast, "user_profile", [user])
            assert after["events_total"] == before["events_total"] > 0

        account = {"host": services.HOST, "password": READER_PASSWORD}
        client = redis.Redis(port=online.port, username=READER, **account)
        for write in (client.flushall, lambda: client.set("a", 1), lambda: client.config_set("requirepass", "")):
            with pytest.raises(redis.exceptions.NoPermissionError):
                write()
        with psycopg.connect(port=database.port, user=READER, dbname="feast", autocommit=True, **account) as session:
            for write in ("DELETE FROM feature_services", "DROP TABLE feature_views", "CREATE TABLE mine ()"):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    session.execute(write)
