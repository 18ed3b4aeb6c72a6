"""What readers see while snapshots are published, replaced, retired and erased, on local and on real stores."""

import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import services
import yaml
from consumer import by_user
from feast import FeatureStore
from published import (
    AS_OF,
    USERS,
    before_call,
    exit_code,
    in_another_process,
    mark_of,
    profiles,
    serve,
    write_store_file,
)
from redis import Redis
from sqlalchemy import NullPool, create_engine, text

import ugl
from ugl.cli import main
from ugl.config.serving import ServingConfig
from ugl.feature_repo import views
from ugl.integrations.feast import online as feast_online
from ugl.integrations.feast.publisher import publishing
from ugl.integrations.feast.snapshots import Snapshot
from ugl.steps.preflight import check_services

DAY = timedelta(days=1)
WRITE = "feast.infra.passthrough_provider.PassthroughProvider.online_write_batch"
READ_BACK = "ugl.integrations.feast.online.OnlineStore.reads_back"
POINT = "ugl.integrations.feast.publisher.Publisher._apply"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    with services.redis(folder) as redis, services.postgres(folder) as postgres, services.s3(folder) as s3:
        yield {"redis": redis, "postgres": postgres, "s3": s3}


@pytest.fixture(params=["local", "real"])
def repo(request, home, tmp_path, monkeypatch):
    """The folder of the feature_store.yaml in use: the default, or one for Redis, PostgreSQL and S3."""
    if request.param == "local":
        return home / "feast"
    real = request.getfixturevalue("real")
    for name, value in real["s3"].env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(write_store_file(tmp_path / "repo", **real)))
    return tmp_path / "repo"


def read(store, name="user_profile"):
    return by_user(store.get_online_features(store.get_feature_service(name, True), {"user_id": USERS}).to_dict())


def names(found):
    return sorted(one.name for one in found)


def test_stable_name_follows_and_pinned_names_stay_at_one_as_of_time(repo):
    serve(1, 100, owner="growth@example.com")
    serve(2, 200, owner="growth@example.com")
    check_services()
    store = FeatureStore(repo)
    assert mark_of(read(store)) == mark_of(read(store, "user_profile_v2")) == mark_of(ugl.lookup(USERS)) == (2, 200)
    assert mark_of(read(store, "user_profile_v1")) == mark_of(ugl.lookup(USERS, version=1)) == (1, 100)
    assert {answer["as_of"] for answer in read(store)} == {AS_OF}
    for described in (*store.list_feature_services(), *store.list_feature_views()):
        assert described.description and described.owner == "growth@example.com"
    assert all(field.description for field in store.list_feature_views()[0].features)
    [unknown] = ugl.lookup("nobody")
    assert unknown == {"user_id": "nobody", "status": "missing"} | dict.fromkeys(views.FIELDS)


def test_a_correction_takes_effect_and_a_backfill_does_not(repo):
    serve(1, 100)
    serve(1, 200)
    serve(1, 50, as_of=AS_OF - DAY)
    assert mark_of(ugl.lookup(USERS)) == (1, 200)
    rows = profiles(0).select(["user_id"]).append_column("ts", [[AS_OF - DAY / 2] * len(USERS)])
    assert mark_of(ugl.history(rows).to_pylist()) == (1, 50)
    serve(1, 100, users=USERS[:-1])
    assert [answer["status"] for answer in ugl.lookup(USERS[-2:])] == ["stale", "missing"]


@pytest.mark.parametrize("version", [1, 2], ids=["refresh", "new-encoder"])
def test_a_reader_during_a_load_gets_the_old_values_whole(repo, monkeypatch, version):
    serve(1, 100)
    seen = []
    monkeypatch.setattr(feast_online, "BATCH_USERS", 4)
    before_call(monkeypatch, WRITE, 2, lambda: seen.append(mark_of(read(FeatureStore(repo)))))
    serve(version, 200, as_of=AS_OF + DAY)
    assert seen == [(1, 100)]
    assert mark_of(ugl.lookup(USERS)) == (version, 200)


def test_a_cached_registry_outlives_several_publishes(repo):
    serve(1, 100)
    store = FeatureStore(repo)
    view = store.get_feature_view(views.view_name(store.get_feature_service("user_profile")))
    for version in (1, 2, 3):
        serve(version, 1000 * version, keep_versions=1)
    wanted = [f"{view.name}:{name}" for name in views.FIELDS]
    assert mark_of(by_user(FeatureStore(repo).get_online_features(wanted, {"user_id": USERS}).to_dict())) == (1, 100)


def test_a_kill_at_any_point_leaves_the_old_values_whole(repo):
    serve(1, 100, grace_minutes=0)
    many = USERS + [f"user{number}" for number in range(feast_online.BATCH_USERS)]
    for point in [("pyarrow.parquet.ParquetWriter.close", 1), (WRITE, 2), (READ_BACK, 1), (POINT, 1), (POINT, 2)]:
        users = many if point[0] == WRITE else USERS
        assert exit_code(in_another_process(serve, 2, 200, users=users, kill_at=point)) == -signal.SIGKILL
        assert mark_of(ugl.lookup(USERS)) == (1, 100)
    serve(2, 200, grace_minutes=0)
    assert mark_of(ugl.lookup(USERS)) == (2, 200)
    assert len(FeatureStore(repo).list_feature_views()) == 2


def test_simultaneous_publishers_take_turns(repo, tmp_path, monkeypatch):
    publishers = []
    for version in (1, 2, 3):
        if chosen := os.environ.get("FEAST_FS_YAML_FILE_PATH"):
            # As on separate machines: nothing but the services is shared.
            (machine := tmp_path / f"machine{version}").mkdir()
            (machine / "feature_store.yaml").write_text(Path(chosen).read_text())
            monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(machine / "feature_store.yaml"))
            monkeypatch.setenv("UGL_HOME", str(machine))
        publishers.append(in_another_process(serve, version, 100 * version))
    assert list(map(exit_code, publishers)) == [0, 0, 0]
    assert [mark_of(ugl.lookup(USERS, version)) for version in (1, 2, 3)] == [(1, 100), (2, 200), (3, 300)]
    with publishing() as publisher:
        assert sorted(publisher.pinned) == [1, 2, 3]
        assert mark_of(ugl.lookup(USERS))[0] == publisher.pinned[0]
        waiting = in_another_process(serve, 4, 400)
        waiting.join(1.5)
        assert publisher.snapshots.find(4) == []
    assert exit_code(waiting) == 0


def test_only_the_latest_champions_stay_online(repo, request):
    for version in (1, 2, 3):
        serve(version, 100 * version, keep_versions=2, grace_minutes=0)
    store = FeatureStore(repo)
    assert names(store.list_feature_services()) == ["user_profile", "user_profile_v2", "user_profile_v3"]
    assert len(store.list_feature_views()) == len(store.list_data_sources()) == 2
    assert mark_of(ugl.lookup(USERS, version=2)) == (2, 200)
    with pytest.raises(ugl.InputError, match="does not serve user_profile_v1"):
        ugl.lookup(USERS, version=1)
    if store.config.online_store.type == "redis":
        client = redis_client(request.getfixturevalue("real")["redis"])
        assert [client.hlen(key) for key in client.keys(f"*{store.project}")] == [2 * (len(views.FIELDS) + 1)] * 6
    with publishing() as publisher:
        publisher.switch(publisher.prepare(1, ServingConfig()), ServingConfig())
    assert mark_of(ugl.lookup(USERS)) == (1, 100)


def test_an_encoder_that_a_champion_scorer_stands_on_is_not_retired(repo):
    config = ServingConfig(keep_versions=1, grace_minutes=0)
    serve(1, 100)
    for version in (2, 3):
        with publishing() as publisher:
            publisher.snapshots.save(Snapshot(version, AS_OF), [profiles(100 * version)])
            publisher.switch(publisher.prepare(version, config), config, needed={1})
            publisher.retire(config)
    assert names(FeatureStore(repo).list_feature_services()) == ["user_profile", "user_profile_v1", "user_profile_v3"]
    assert mark_of(ugl.lookup(USERS, version=1)) == (1, 100)


def test_erased_users_are_gone_from_every_store_and_stay_out(repo, request, tmp_path, capsys):
    secret = USERS[3]
    serve(1, 100, as_of=AS_OF - DAY)
    serve(1, 150)
    serve(2, 200)
    (tmp_path / "erase.csv").write_text(f"user_id\n{secret}\n")
    assert main(["erase", "nobody", "--users", str(tmp_path / "erase.csv")]) == 0
    assert "Erased 1 of 2 users" in capsys.readouterr().out

    def assert_gone():
        for version in (1, 2):
            assert [one["status"] for one in ugl.lookup(["7", secret, "nobody"], version)] == [
                "stale",
                *["missing"] * 2,
            ]
        with publishing() as publisher:
            stored = [part for found in publisher.snapshots.find() for part in publisher.snapshots.batches(found)]
            project = publisher.feast.project
        assert [part["user_id"].to_pylist() for part in stored] == [[user for user in USERS if user != secret]] * 3
        assert not [file for file in repo.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]
        if "real" in request.fixturenames:
            assert redis_client(request.getfixturevalue("real")["redis"]).keys(f"*{secret}{project}") == []

    assert_gone()
    serve(2, 300, users=[*USERS, "nobody"])
    assert_gone()


def test_feast_apply_keeps_what_was_published(repo):
    serve(1, 100)
    serve(2, 200)
    folder = Path(views.__file__).parent
    # A local store is reached by two spellings of its path, and from the repository that UGL_HOME holds.
    relative = {"UGL_HOME": os.path.relpath(repo.parent, folder)}
    for cwd, variables in [(folder, {})] if repo.name == "repo" else [(folder, relative), (repo, {})]:
        command = [Path(sys.executable).with_name("feast"), "apply"]
        done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert [mark_of(ugl.lookup(USERS, version)) for version in (None, 1, 2)] == [(2, 200), (1, 100), (2, 200)]
    with publishing() as publisher:
        assert publisher.pinned == [2, 1]


def redis_client(redis):
    return Redis(services.HOST, redis.port, password=services.PASSWORD)


@pytest.fixture
def own_redis(home, tmp_path, monkeypatch):
    with services.redis(tmp_path) as redis:
        monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(write_store_file(tmp_path / "repo", redis)))
        yield redis


def test_redis_going_away_mid_load_switches_nothing(own_redis, tmp_path, monkeypatch):
    serve(1, 100)
    monkeypatch.setattr(feast_online, "BATCH_USERS", 4)
    before_call(monkeypatch, WRITE, 2, lambda: (redis_client(own_redis).save(), own_redis.stop()))
    for action in (lambda: serve(2, 200), check_services):
        with pytest.raises(ugl.UglError, match=r"online store \(Redis\)") as failure:
            action()
        assert services.PASSWORD not in str(failure.value)
    with services.redis(tmp_path, own_redis.port):
        assert mark_of(ugl.lookup(USERS)) == (1, 100)
        serve(2, 200)
        assert mark_of(ugl.lookup(USERS)) == (2, 200)


def test_a_load_that_does_not_read_back_is_not_served_and_a_rerun_refills_the_store(own_redis, monkeypatch):
    serve(1, 100)
    monkeypatch.setattr(feast_online, "BATCH_USERS", 4)
    before_call(monkeypatch, WRITE, 2, redis_client(own_redis).flushall)
    with pytest.raises(ugl.UglError, match="did not return what was written"):
        serve(2, 200)
    with publishing() as publisher:
        assert publisher.served() == Snapshot(1, AS_OF)
    serve(1, 100)
    assert mark_of(ugl.lookup(USERS)) == (1, 100)


def test_a_publisher_that_lost_its_lock_switches_nothing(real, home, tmp_path, monkeypatch):
    def end_the_session():
        with create_engine(f"{real['postgres'].url}/feast", poolclass=NullPool).connect() as session:
            session.execute(text("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"))

    monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(write_store_file(tmp_path / "repo", postgres=real["postgres"])))
    serve(1, 100)
    before_call(monkeypatch, READ_BACK, 1, end_the_session)
    with pytest.raises(ugl.UglError, match="Feast's registry"):
        serve(2, 200)
    assert mark_of(ugl.lookup(USERS)) == (1, 100)


def test_a_full_disk_while_writing_the_registry_leaves_it_whole(home, monkeypatch):
    def full():
        raise OSError(28, "No space left on device")

    serve(1, 100)
    before_call(monkeypatch, "os.fsync", 2, full)
    with pytest.raises(ugl.UglError, match="No space left"):
        serve(2, 200)
    assert mark_of(ugl.lookup(USERS)) == (1, 100)


def test_other_online_stores_work_through_feast_alone(real, home, tmp_path, monkeypatch):
    file = write_store_file(tmp_path / "repo")
    login = {"host": services.HOST, "port": real["postgres"].port, "user": "ugl", "password": services.PASSWORD}
    online = {"type": "postgres", "database": "feast", "sslmode": "disable", **login}
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"online_store": online}))
    monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(file))
    serve(1, 100)
    serve(1, 200, grace_minutes=0)
    ugl.erase(USERS[-1])
    *kept, erased = ugl.lookup(USERS)
    assert (mark_of(kept), erased["status"]) == ((1, 200), "missing")
