"""The same work on a two-node Ray cluster, with and without a node that dies."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
import torch
from planted import Stages, dataset, smoke
from ray_cluster import SETTINGS, ray_cluster

import ugl
from ugl.data.examples.simulate import simulate
from ugl.data.reading.events import log_reading
from ugl.data.shards import partition
from ugl.data.tables import open_log
from ugl.encoding.user_encoder import UserEncoder
from ugl.lifecycle.profile import profile_table
from ugl.scoring.members import Fitted
from ugl.steps.features import FEATURES_FILE, features
from ugl.steps.preflight import preflight
from ugl.training import loop
from ugl.training.distributed import train_anywhere
from ugl.training.loop import DivergedError, Job, Plan

LOG = simulate(users=1500, days=90)
CONFIG = smoke(
    candidates=["ugl+msdp"], scorer={"members": ["encoder"]}, pretrain={"steps": 40}, finetune={"steps": 150}
)


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster() as started:
        yield started
        ray.shutdown()


@pytest.fixture
def on_ray(cluster, monkeypatch):
    """From when it is called."""
    return lambda: [monkeypatch.setenv(name, value) for name, value in (SETTINGS | cluster.env).items()]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partition, "SHARD_EVENTS", 16_000)
        yield tuned(folder)


def tuned(folder):
    stages = ("ingest", "pretrain", "probe", "choose", "examples", "finetune")
    return Stages(folder, CONFIG, LOG.events, LOG.labels, LOG.items, only=stages)


def killing_a_node_at(marker, cluster, work):
    """The result of `work`, during which the worker node dies and, as on KubeRay, another takes its place."""
    with ThreadPoolExecutor() as pool:
        result = pool.submit(work)
        while not marker.exists():
            assert not result.done(), result.result()
            time.sleep(0.1)
        cluster.worker.stop()
        cluster.add_worker()
        return result.result()


def test_shards_features_and_vectors_equal_the_local_ones_exactly(local, on_ray, cluster, tmp_path):
    embed = partial(UserEncoder.load(local.chosen / "encoder").embed, as_of=local.data.manifest.as_of)
    features(local.data, CONFIG, tmp_path / "here")
    vectors = pa.concat_tables(local.data.log.map(embed))
    on_ray()
    data = dataset(tmp_path, CONFIG, LOG.events, LOG.labels, LOG.items)
    features(data, CONFIG, tmp_path / "there")
    assert data.manifest == local.data.manifest and len(data.log.parts) == len(local.data.log.parts) > 2
    assert pq.read_table(tmp_path / "there" / FEATURES_FILE) == pq.read_table(tmp_path / "here" / FEATURES_FILE)
    assert pa.concat_tables(data.log.map(embed))["embedding"].to_pylist() == vectors["embedding"].to_pylist()
    assert not list(Path(cluster.env["UGL_RAY_STORAGE"]).iterdir())


def test_files_with_other_columns_are_sharded_as_they_are_here(on_ray, tmp_path):
    further = LOG.events[:50].append_column("shard", [np.arange(50)]).append_column("event_id", [np.arange(50)])
    here = log_reading([LOG.events[50:], further], CONFIG.input, tmp_path / "here").log
    expected = sorted(map(str, pa.concat_tables(here).to_pylist()))
    on_ray()
    there = log_reading([LOG.events[50:], further], CONFIG.input, tmp_path / "there").log
    assert sorted(map(str, pa.concat_tables(there).to_pylist())) == expected


def test_a_history_summary_trains_on_the_cluster_as_it_does_here(on_ray):
    config = smoke(summary={"rows": 2000, "steps": 40, "dropout": 0})
    here = ugl.pretrain(LOG.events, "history-summary", config=config).losses
    on_ray()
    there = ugl.pretrain(LOG.events, "history-summary", config=config).losses
    assert [loss for _, loss in there] == pytest.approx([loss for _, loss in here], rel=0.03)


def test_bad_input_found_on_a_worker_is_reported_as_bad_input(on_ray):
    on_ray()
    parent = os.getpid()

    def refuse(shard):
        raise ugl.InputError(f"Refused {'here' if os.getpid() == parent else 'on a worker'}.")

    with open_log(LOG.events, smoke().input) as log, pytest.raises(ugl.InputError, match=r"^Refused on a worker.$"):
        list(log.map(refuse))


def test_more_trainers_than_cores_are_refused_before_any_work(on_ray, monkeypatch, home):
    on_ray()
    monkeypatch.setenv("UGL_RAY_TRAINERS", "3")
    with pytest.raises(ugl.InputError, match="has 2 CPUs"):
        preflight()


def test_two_workers_reach_the_auc_of_one(local, on_ray, tmp_path):
    on_ray()
    one, two = (Fitted(stages.networks / "encoder").result for stages in (local, tuned(tmp_path)))
    assert one.valid_auc > 0.6 and two.valid_auc == pytest.approx(one.valid_auc, abs=0.015)
    assert two.curves["train_loss"] != one.curves["train_loss"]


def test_features_survive_a_killed_node(local, on_ray, cluster, tmp_path):
    marker, as_of = tmp_path / "busy", datetime(2026, 3, 1, tzinfo=UTC)

    def profiles(events):
        if os.environ.get("NODE_ROLE") == "worker" and not marker.exists():
            marker.touch()
            time.sleep(600)
        while os.environ.get("NODE_ROLE") and not marker.exists():  # or the head might do all the work
            time.sleep(0.1)
        return profile_table(events, as_of, ugl.Config().lifecycle)

    expected = pa.concat_tables(local.data.log.map(profiles))
    on_ray()
    assert killing_a_node_at(marker, cluster, lambda: pa.concat_tables(local.data.log.map(profiles))) == expected


def regression(marker=None):
    """With no dropout and equal parts, two workers' mean gradient is the whole batch's."""
    torch.manual_seed(0)
    model = torch.nn.Linear(4, 1)

    def loss_at(step, rng, part):
        if marker:
            from ugl.training import loop

            loop.CHECKPOINT_SECONDS = 0
            with marker.with_name("steps").open("a") as steps:
                print(step, file=steps)
            if step == 50 and os.environ["NODE_ROLE"] == "worker" and not marker.exists():
                marker.touch()
                time.sleep(600)
        x = torch.tensor(rng.normal(size=(32, 4)).astype(np.float32))[part(32)]
        return (model(x)[:, 0] - x.sum(1)).square().mean()

    return Job(model, loss_at)


def test_training_survives_a_killed_node_and_resumes_from_its_checkpoint(on_ray, cluster, tmp_path):
    plan, alone, shared = Plan("test", 0, 80, 0.02), regression(), regression(tmp_path / "busy")
    expected = loop.train(alone, plan)
    on_ray()
    progress = killing_a_node_at(tmp_path / "busy", cluster, lambda: train_anywhere(shared, plan))
    assert progress.losses == pytest.approx(expected.losses, rel=1e-3)
    torch.testing.assert_close(shared.model.state_dict(), alone.model.state_dict())
    steps = (tmp_path / "steps").read_text().split()
    assert (steps.count("47"), steps.count("48")) == (2, 4)
    with pytest.raises(DivergedError, match="not finite"):
        train_anywhere(regression(), replace(plan, learning_rate=1e30))


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"UGL_RAY_STORAGE": ""}, "Set UGL_RAY_STORAGE"),
        ({"UGL_RAY_TRAINERS": "two"}, "UGL_RAY_TRAINERS"),
        ({"UGL_RAY_ADDRESS": "local"}, "ray://HOST:10001"),
    ],
)
def test_wrong_settings_are_named(monkeypatch, tmp_path, settings, phrase):
    for name, value in ({"UGL_RAY_ADDRESS": "ray://127.0.0.1:1", "UGL_RAY_STORAGE": str(tmp_path)} | settings).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ugl.InputError, match=phrase):
        ugl.tokens(LOG.events)
