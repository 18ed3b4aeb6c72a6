"""Publish, promote, rollback and refresh with MLflow and Feast together. The encoders are real but untrained."""

import json
import shutil
import signal
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import services
import torch
from consumer import feast_only_python, read_over_http, sdk_reader
from planted import Stages, smoke
from published import before_call, exit_code, in_another_process

import ugl
from ugl.cli import main
from ugl.config.loading import load_config
from ugl.data.dataset import Dataset
from ugl.data.examples.simulate import simulate
from ugl.data.log import EventLog
from ugl.data.sources import Sources
from ugl.data.tables import read_events
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import Vocabulary
from ugl.evaluation.drift import describe_log, recent
from ugl.integrations.feast.publisher import publishing
from ugl.integrations.mlflow.registry import Registry, model_files
from ugl.integrations.mlflow.runs import RunLog
from ugl.lifecycle.profile import profile_rows, profile_table
from ugl.models.encoder import Encoder
from ugl.runtime.digest import digest
from ugl.schema.evaluation import Decision, Registered, Registration
from ugl.schema.models import ENCODER, Model
from ugl.schema.profile import PROFILE_FIELDS
from ugl.schema.serving import Publication, Refresh
from ugl.schema.tables import EVENTS
from ugl.scoring.state import STATE
from ugl.steps.features import features
from ugl.steps.ingest import ingest
from ugl.steps.publish import publish
from ugl.steps.refresh import refresh

CONFIG, DAY = load_config("smoke"), timedelta(days=1)
COMPOSE_STORES = Path(__file__).parents[2] / "infra/compose/feature_store.yaml"
SCORER = Model("default")
SWITCH = "ugl.integrations.feast.publisher.Publisher.switch"


class Studio:
    """One dataset, and as many encoders on it as a test asks for."""

    def __init__(self, folder):
        self.folder = folder
        simulate(users=200, days=90).write(folder)
        ingest(
            Sources.of([folder / "events.parquet"], folder / "labels.parquet", None, None, CONFIG),
            CONFIG,
            folder / "data",
        )
        self.data = Dataset(folder / "data")
        features(self.data, CONFIG, folder / "features")
        self.events, self.as_of = self.data.read_events().cast(EVENTS), self.data.manifest.as_of
        self.profiles = profile_table(self.events, self.as_of, CONFIG.lifecycle)
        self.users = self.profiles["user_id"].to_pylist()
        trees = smoke(candidates=["ugl"], scorer={"members": ["trees"]})
        self.scorer = Stages(folder / "fit", trees, self.events, pq.read_table(folder / "labels.parquet")).bundle

    def encoder(self, seed):
        if not (folder := self.folder / f"models{seed}" / "encoder").exists():
            torch.manual_seed(seed)
            vocabulary = Vocabulary.fit(EventLog.of(self.events), None, 10_000)
            reference = describe_log(len(recent(self.events, self.as_of)), self.profiles)
            cutoff = self.data.manifest.valid_start
            info = BundleInfo(candidate="ugl", cutoff=cutoff, encoder_cutoff=cutoff, config=CONFIG, reference=reference)
            UserEncoder(info, vocabulary, Encoder(vocabulary.size, CONFIG.encoder), None).save(folder)
        return folder

    def vectors(self, seed, events=None, as_of=None):
        encoder = UserEncoder.load(self.encoder(seed))
        return encoder.embed(events or self.events, as_of or self.as_of)["embedding"].to_pylist()

    def register(self, seed, promote=True):
        registry, out = Registry(), self.folder / f"registration{seed}"
        run = RunLog(registry.store, key=f"seed{seed}", name=f"seed{seed}")
        entries = {}
        registry.store.client.log_artifacts(
            run.run_id, str(self.scorer.with_name(STATE)), f"{model_files(SCORER)}/{STATE}"
        )
        for model, bundle in {ENCODER: self.encoder(seed), SCORER: self.scorer}.items():
            registry.store.client.log_artifacts(run.run_id, str(bundle), f"{model_files(model)}/{model.kind}")
            version = registry.add(model, run.parent, digest(bundle))
            outcome = "win" if promote else "no_gain"
            decision = Decision(outcome=outcome, promote=promote, sentence="", champion=registry.champion(model))
            entries[model] = Registered(run_id=run.run_id, run_url=None, version=version, decision=decision)
        Registration(encoder_version=version, encoder=entries[ENCODER], scorers={"default": entries[SCORER]}).write(out)

    def publish(self, seed):
        folder, out = self.folder, self.folder / "publication"
        models, registration = self.encoder(seed).parent, folder / f"registration{seed}"
        publish(self.data, CONFIG, folder / "features", models, registration, out)
        return Publication.read(out)

    def release(self, seed, promote=True):
        self.register(seed, promote)
        return self.publish(seed)

    def refresh(self, events, as_of=None, config=CONFIG):
        pq.write_table(events, self.folder / "log.parquet")
        refresh([str(self.folder / "log.parquet")], as_of and as_of.isoformat(), config, self.folder / "refresh")
        return Refresh.read(self.folder / "refresh")

    def with_event(self, user, ts):
        first = self.events.slice(0, 1).to_pylist()[0]
        return pa.concat_tables([self.events, pa.Table.from_pylist([first | {"user_id": user, "ts": ts}], EVENTS)])

    def served(self, field="embedding", version=None):
        return [answer[field] for answer in ugl.lookup(self.users, version)]

    def champions(self):
        """MLflow's, and Feast's."""
        [served] = set(self.served("encoder_version"))
        return Registry().champion(), served


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("studio"))


@pytest.fixture(scope="module")
def _two_versions(studio, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder := tmp_path_factory.mktemp("two-versions")))
        assert [studio.release(seed).encoder_version for seed in (1, 2)] == [1, 2]
    return folder


@pytest.fixture
def two_versions(_two_versions, home):
    """A home of the test's own, in which version 2 has replaced version 1."""
    shutil.copytree(_two_versions, home)


@pytest.fixture(scope="module")
def consumer_python(tmp_path_factory):
    return feast_only_python(tmp_path_factory.mktemp("consumer"))


def use_real_services(stack, folder, monkeypatch):
    """What Compose starts, under its own feature_store.yaml."""
    redis, postgres, s3 = (
        stack.enter_context(start(folder)) for start in (services.redis, services.postgres, services.s3)
    )
    mlflow = stack.enter_context(services.mlflow_server(folder, postgres, s3))
    addresses = {"UGL_REDIS": f"{services.HOST}:{redis.port}", "UGL_POSTGRES": f"{services.HOST}:{postgres.port}"}
    (folder / "feature_store.yaml").write_text(COMPOSE_STORES.read_text().replace("seconds: 60", "seconds: 1"))
    chosen = {"FEAST_FS_YAML_FILE_PATH": str(folder / "feature_store.yaml"), "UGL_PASSWORD": services.PASSWORD}
    for name, value in (s3.env | mlflow.env | addresses | chosen).items():
        monkeypatch.setenv(name, value)
    return mlflow


@pytest.mark.parametrize("stores", ["local", "real"])
def test_a_consumer_with_only_feast_reads_a_then_b_then_a(stores, studio, home, consumer_python, monkeypatch, capfd):
    def assert_reads(name, version):
        """Until a cached registry expires, a reader may get the other version, but only whole."""
        for read in readers:
            deadline = time.monotonic() + 60
            while True:
                answers = read(name, studio.users)
                [found] = {answer["encoder_version"] for answer in answers}
                np.testing.assert_allclose([answer["embedding"] for answer in answers], vectors[found], rtol=1e-6)
                assert [answer["stage"] for answer in answers] == studio.profiles["stage"].to_pylist()
                if found == version:
                    break
                assert time.monotonic() < deadline
                time.sleep(0.2)

    repo, vectors = home / "feast", {seed: studio.vectors(seed) for seed in (1, 2)}
    assert vectors[1] != vectors[2]
    with ExitStack() as stack:
        mlflow = use_real_services(stack, repo, monkeypatch) if stores == "real" else None
        studio.release(1)
        server = stack.enter_context(services.feast_server(repo, consumer_python))
        readers = [stack.enter_context(sdk_reader(consumer_python, repo)), partial(read_over_http, server)]
        assert_reads("user_profile", 1)
        studio.release(2)
        assert_reads("user_profile", 2)
        assert_reads("user_profile_v1", 1)
        assert main(["rollback"]) == 0
        assert_reads("user_profile", 1)
        assert_reads("user_profile_v2", 2)
        assert studio.champions() == (1, 1)
        assert [one["embedding"] for one in read_over_http(server, "user_profile", ["nobody"])] == [None]

        if mlflow:
            monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
            before_call(monkeypatch, "ugl.integrations.mlflow.registry.Registry.set_champion", 1, mlflow.stop)
            assert main(["promote", "2"]) == 1
            assert studio.served() == vectors[1]
    assert services.PASSWORD not in "".join(capfd.readouterr())


def test_feast_returns_what_training_computed(champion, capsys):
    events = read_events(champion.data / "events.parquet")
    users = pc.unique(events["user_id"].cast(pa.string())).sort().to_pylist()
    assert main(["lookup", *users, "--json"]) == 0
    online = json.loads(capsys.readouterr().out)
    as_of = datetime.fromisoformat(online[0]["as_of"])
    rows = pa.table({"user_id": users, "ts": [as_of] * len(users)})
    encoder = UserEncoder.load(Registry().bundle(ENCODER))
    expected = profile_rows(events, rows, encoder.info.config.lifecycle).select(PROFILE_FIELDS).to_pylist()
    for answers in (online, ugl.history(rows).to_pylist()):
        assert [{name: answer[name] for name in PROFILE_FIELDS} for answer in answers] == expected
        vectors = encoder.embed(events, as_of)["embedding"].to_pylist()
        np.testing.assert_allclose([answer["embedding"] for answer in answers], vectors, atol=1e-5)
        assert {answer["encoder_version"] for answer in answers} == {champion.result["encoder_version"]}


def test_a_loser_changes_nothing_until_it_is_promoted_by_hand(studio, two_versions, capsys):
    before = ugl.lookup(studio.users)
    outcome = studio.release(3, promote=False)
    assert (outcome.promoted, outcome.encoder_version, outcome.users) == (False, 2, len(studio.users))
    assert (ugl.lookup(studio.users), studio.champions()) == (before, (2, 2))
    for _ in range(2):
        assert main(["promote", "3"]) == 0
    assert (studio.served(), studio.champions()) == (studio.vectors(3), (3, 3))
    assert [ugl.rollback().encoder_version for _ in range(2)] == [2, 1]
    assert (main(["rollback"]), main(["promote", "9"]), studio.champions()) == (2, 2, (1, 1))
    assert "no earlier champion" in capsys.readouterr().err


def test_a_first_run_that_loses_serves_nothing(studio, home):
    assert studio.release(1, promote=False).encoder_version is None
    with pytest.raises(ugl.InputError, match="Nothing has been published"):
        ugl.lookup("7")
    with pytest.raises(ugl.InputError, match="no champion"):
        studio.refresh(studio.events)


def test_of_two_runs_judged_against_one_champion_the_second_fails_loudly(studio, two_versions):
    studio.register(3)
    studio.register(4)
    for _ in range(2):
        assert studio.publish(3).encoder_version == 3
    with pytest.raises(ugl.UglError, match="ugl promote 4"):
        studio.publish(4)
    assert studio.champions() == (3, 3)


def test_any_rerun_repairs_a_kill_between_mlflow_and_feast(studio, two_versions):
    def killed(*command):
        assert exit_code(in_another_process(main, list(command), kill_at=(SWITCH, 1))) == -signal.SIGKILL
        return studio.champions()

    assert killed("rollback") == (1, 2)
    assert studio.served() == studio.vectors(2)
    ugl.rollback()
    assert studio.champions() == (1, 1)
    assert killed("promote", "2") == (2, 1)
    ugl.rollback()
    assert (*studio.champions(), Registry().champion(SCORER)) == (1, 1, 1)
    for version, repair in [
        (2, lambda: studio.release(3, promote=False)),
        (1, lambda: studio.refresh(studio.events)),
        (2, lambda: ugl.promote(2)),
    ]:
        Registry().set_champion(ENCODER, version)
        repair()
        assert studio.champions() == (version, version)


def test_the_alias_goes_back_when_feast_cannot_switch(studio, two_versions, monkeypatch):
    def full():
        raise OSError(28, "No space left on device")

    before_call(monkeypatch, SWITCH, 1, full)
    assert main(["rollback"]) == 1
    assert (*studio.champions(), Registry().champion(SCORER)) == (2, 2, 2)


def test_late_events_count_at_the_same_as_of_time_and_a_rerun_of_training_keeps_them(studio, two_versions):
    before = studio.served("events_total")
    late = studio.with_event(studio.users[0], studio.as_of - 10 * DAY)
    result = studio.refresh(late)
    assert (result.as_of, result.served, result.drift.warnings) == (studio.as_of, True, [])
    studio.release(2)
    for version in (1, 2):
        assert studio.served("events_total", version) == [before[0] + 1, *before[1:]]
        assert studio.served("embedding", version) == studio.vectors(version, late)


def test_a_log_of_many_shards_is_published_and_refreshed_whole(home, tmp_path, monkeypatch):
    monkeypatch.setattr("ugl.data.shards.partition.SHARD_EVENTS", 1500)
    monkeypatch.setattr("ugl.data.tables.EVENTS_IN_MEMORY", 1000)
    studio = Studio(tmp_path)
    assert len(studio.data.log.parts) > 3
    studio.release(1)
    assert studio.served("events_total") == studio.profiles["events_total"].to_pylist()
    assert studio.served() == [pytest.approx(vector, abs=1e-5) for vector in studio.vectors(1)]
    assert studio.refresh(studio.events, later := studio.as_of + DAY).users == len(studio.users)
    assert studio.served() == [pytest.approx(vector, abs=1e-5) for vector in studio.vectors(1, as_of=later)]


def test_idle_users_age_and_an_event_in_2099_moves_nothing(studio, two_versions):
    before = ugl.lookup(studio.users)
    result = studio.refresh(studio.with_event(studio.users[0], datetime(2099, 1, 1, tzinfo=UTC)))
    assert ugl.lookup(studio.users) == before
    assert (result.drift.volume_ratio, result.drift.stage_shift) == (1, 0)
    ugl.erase(studio.users[0])
    result = studio.refresh(studio.events, studio.as_of + 20 * DAY)
    assert studio.served("stage") == [None] + ["silent"] * (len(studio.users) - 1)
    assert (result.users, result.drift.volume_ratio, len(result.drift.warnings)) == (len(studio.users) - 1, 0, 2)


def test_a_backfill_goes_to_the_history_alone_and_has_no_vector_before_the_cutoff(studio, two_versions):
    before, cutoff = ugl.lookup(studio.users), studio.data.manifest.valid_start
    for as_of in (cutoff, cutoff - DAY):
        assert not studio.refresh(studio.events, as_of).served
    assert ugl.lookup(studio.users) == before
    past = profile_table(studio.events, cutoff - DAY, CONFIG.lifecycle)
    early = ugl.history(past.select(["user_id"]).append_column("ts", [[cutoff - DAY / 2] * len(past)]))
    assert early["events_total"] == past["events_total"] and early["embedding"].null_count == len(past)
    assert ugl.history(pa.table({"user_id": past["user_id"], "ts": [cutoff] * len(past)}))["embedding"].null_count == 0


def test_refresh_reports_unknown_items_and_refuses_what_would_harm_the_store(studio, two_versions):
    renamed = pc.binary_join_element_wise("new", studio.events["item_id"], "-")
    drift = studio.refresh(studio.events.set_column(2, "item_id", renamed)).drift
    assert drift.unknown_item_share == 1 and "retrain" in drift.warnings[0]
    few = studio.events.filter(pc.field("user_id").isin(studio.users[:20]))
    for events, as_of, cause in [
        (few, studio.as_of, "whole log"),
        (studio.events, datetime(2099, 1, 1, tzinfo=UTC), "in the future"),
        (studio.events, datetime(2001, 1, 1, tzinfo=UTC), "no event before"),
    ]:
        with pytest.raises(ugl.InputError, match=cause):
            studio.refresh(events, as_of)
    with publishing() as publisher:
        assert [publisher.snapshots.count(found) for found in publisher.snapshots.find()] == [len(studio.users)] * 2
    assert studio.refresh(few, studio.as_of, load_config({"serving": {"min_user_share": 0}})).users == 20


def test_features_of_other_users_are_never_joined_to_the_vectors(studio, home, tmp_path):
    studio.register(1)
    pq.write_table(pq.read_table(studio.folder / "features/features.parquet")[::-1], tmp_path / "features.parquet")
    with pytest.raises(ugl.UglError, match="not of the same users"):
        publish(studio.data, CONFIG, tmp_path, studio.encoder(1).parent, studio.folder / "registration1", tmp_path)
    assert Registry().champion() is None
