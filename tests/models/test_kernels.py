"""The compiled kernels and the encoder's short cuts, against plain torch."""

import copy

import numpy as np
import pytest
import torch
from planted import at, random_events, smoke

from ugl.data.log import EventLog
from ugl.models import encoder as encoder_module
from ugl.models.attention import Links, fused_self_attention, mix, scores, softmax
from ugl.models.batch import TokenBatch
from ugl.models.behaviours import highest
from ugl.models.embeddings import PiecewiseLinear, bags
from ugl.models.encoder import Encoder
from ugl.models.vocabulary import CodedLog, Vocabulary


def assert_same(ours, theirs, inputs, tolerance=1e-4):
    """In value and in gradient."""
    direction = torch.randn(theirs.shape)
    results = [(out, *torch.autograd.grad(out, inputs, direction, retain_graph=True)) for out in (ours, theirs)]
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize(("seed", "heads", "size", "floor"), [(0, 2, 8, 0.0), (1, 1, 5, -np.inf), (2, 2, 32, -np.inf)])
def test_ragged_attention_equals_a_loop_over_queries(seed, heads, size, floor):
    rng, _ = np.random.default_rng(seed), torch.manual_seed(seed)
    offsets, segment = np.r_[0, 0, rng.integers(0, 40, 8).cumsum()], np.r_[0, rng.integers(9, size=20)]
    queries, keys, values = inputs = leaves((21, heads, size), *[(offsets[-1], heads, size)] * 2)
    links, expected = Links.to(offsets, segment), []
    for query, own in zip(queries, map(slice, offsets[segment], offsets[segment + 1]), strict=True):
        logits = torch.cat([(keys[own] * query).sum(2), torch.full((1, heads), max(floor, -1e9))])
        expected.append((logits.softmax(0)[:-1, :, None] * values[own]).sum(0))
    assert_same(mix(softmax(scores(queries, keys, links), links, floor), values, links), torch.stack(expected), inputs)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_the_gpus_attention_equals_the_cpus():
    """Here torch runs its plain fallback for jagged tensors, so this checks the layout and not the CUDA kernel."""
    torch.manual_seed(0)
    offsets = np.array([0, 1, 8, 11, 30])
    queries, keys, values = inputs = leaves(*[(30, 2, 8)] * 3)
    links = Links.to(offsets, np.arange(4).repeat(np.diff(offsets)))
    expected = mix(softmax(scores(queries, keys, links), links), values, links)
    assert_same(fused_self_attention(*inputs, offsets), expected, inputs)


def test_bags_and_scales_equal_their_definitions():
    rng, _ = np.random.default_rng(0), torch.manual_seed(0)
    (table,), codes, weights = leaves((7, 10)), rng.integers(7, size=(5, 6, 3)), rng.random((5, 6, 3), np.float32)
    assert_same(bags(table, codes, weights), (table[codes] * torch.tensor(weights)[..., None]).sum(2), [table])
    scales, numbers = PiecewiseLinear(3, 10), np.r_[[[0, 1, 1.3]], rng.random((20, 3))].astype(np.float32)
    filled = (torch.tensor(numbers)[..., None] * 12 - torch.arange(12)).clamp(0, 1).flatten(1)
    assert_same(scales(numbers), scales.linear(filled), [scales.linear.weight])


@pytest.mark.parametrize("most", [1, 3, 20])
def test_the_highest_keys_are_those_of_a_stable_sort(most):
    rng = np.random.default_rng(most)
    offsets = np.r_[0, rng.integers(0, 30, 50).cumsum()]
    key = rng.integers(6, size=offsets[-1])
    expected = [np.argsort(-part, kind="stable").argsort() < most for part in np.split(key, offsets[1:-1])]
    np.testing.assert_array_equal(highest(offsets, key, most), np.concatenate(expected))


@pytest.fixture
def encoded():
    config, log = smoke(encoder={"width": 32, "layers": 2, "max_tokens": 50}), EventLog.of(random_events(0, users=40))
    coded = CodedLog(log, Vocabulary.fit(log, None, 100), None, config)
    torch.manual_seed(0)
    return Encoder(coded.vocabulary.size, config.encoder), TokenBatch.of(coded, log.everyone(at(60)))


def test_the_encoder_equals_torchs_own_on_each_history_alone(encoded):
    encoder, batch = encoded
    hidden = (encoder.table(batch.codes, 4) + encoder.scales(batch.numbers)).split(np.diff(batch.offsets).tolist())
    for block in encoder.blocks:
        layer = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0, norm_first=True)
        layer.norm1, layer.norm2, layer.linear1, layer.linear2 = block.project[0], *block.feed[:2], block.feed[3]
        layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.project[1].parameters()
        layer.self_attn.out_proj = block.merge[0]
        hidden = [layer(history) for history in hidden]
    assert_same(encoder.eval()(batch).slots, encoder.norm(torch.cat(hidden)), list(encoder.parameters()), 1e-3)


def test_a_few_outputs_alone_and_a_topped_up_batch_give_the_same_outputs(encoded, monkeypatch):
    encoder, batch = encoded
    wanted = np.arange(2, len(batch.event), 7)
    expected = encoder.eval()(batch).slots[wanted]
    monkeypatch.setattr(encoder_module, "has_fast_bf16", lambda device: False)
    assert_same(encoder.train()(batch).at(wanted), expected, list(encoder.parameters()), 1e-3)
    monkeypatch.setattr(encoder_module, "has_fast_bf16", lambda device: True)
    assert 0 < (encoder(batch).at(wanted) - expected).abs().max() < 0.05


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_a_gpu_gives_the_vectors_and_gradients_of_the_cpu(encoded, training, tolerance):
    encoder, batch = encoded
    results = []
    for network in (encoder.eval(), copy.deepcopy(encoder).cuda().train(training)):
        users = network(batch).users
        gradients = torch.autograd.grad(users[:, 0].mean(), list(network.parameters()))
        results.append([each.cpu() for each in (users, *gradients)])
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)
