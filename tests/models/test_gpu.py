"""A whole fit on a CUDA device, against the same on the CPU."""

import numpy as np
import pytest
import torch
from planted import Stages

from ugl.config import Config
from ugl.data.examples.simulate import simulate
from ugl.data.tasks.splits import TEST, split_codes
from ugl.evaluation.metrics import auc
from ugl.models.devices import device_of
from ugl.scoring.scorer import Scorer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def auc_of(stages):
    is_test = split_codes(stages.data.labels) == TEST
    return auc(stages.data.labels["label"].to_numpy()[is_test], stages.scores[is_test])


def answers(stages):
    """Of the stored bundle, on whichever device torch now offers."""
    scorer = Scorer.load(stages.bundle)
    rows = stages.data.labels.filter(split_codes(stages.data.labels) == TEST)
    vectors = scorer.encoder.embed_log(stages.data.log)["embedding"].to_pylist()
    return device_of(scorer.encoder.network).type, np.array(vectors), scorer.score(stages.data.log, rows)


@pytest.mark.parametrize("candidate", ["history-summary", "ugl+msdp"])
def test_a_gpu_fits_as_well_as_the_cpu_and_its_bundle_answers_alike_on_both(candidate, tmp_path, monkeypatch):
    made, config = simulate(users=1500), Config(candidates=[candidate])
    tables = made.events, made.labels, made.items, made.users
    on_gpu = Stages(tmp_path / "gpu", config, *tables)
    _, vectors, scores = answers(on_gpu)
    assert torch.cuda.max_memory_allocated() > 0

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    device, cpu_vectors, cpu_scores = answers(on_gpu)
    assert device == "cpu"
    np.testing.assert_allclose(vectors, cpu_vectors, atol=1e-3)
    np.testing.assert_allclose(scores, cpu_scores, atol=1e-4)
    on_cpu = Stages(tmp_path / "cpu", config, *tables)
    assert auc_of(on_gpu) == pytest.approx(auc_of(on_cpu), abs=0.015)
