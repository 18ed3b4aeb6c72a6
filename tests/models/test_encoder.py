"""The encoder against torch's own Transformer."""

import copy

import numpy as np
import pytest
import torch
from planted import at, random_events, smoke

from ugl.data.log import EventLog
from ugl.encoding.batch import TokenBatch
from ugl.encoding.vocabulary import CodedLog, Vocabulary
from ugl.models.encoder import Encoder

CPU = torch.device("cpu")


@pytest.fixture
def encoded():
    config, log = smoke(encoder={"width": 32, "layers": 2, "max_tokens": 50}), EventLog.of(random_events(0, users=40))
    coded = CodedLog(log, Vocabulary.fit(log, None, 100), None, config)
    torch.manual_seed(0)
    return Encoder(coded.vocabulary.size, config.encoder), TokenBatch.of(coded, log.everyone(at(60)))


def test_the_encoder_equals_torchs_own_on_each_history_alone(encoded):
    encoder, batch = encoded
    tokens = batch.on(CPU)
    hidden = (encoder.table(tokens.codes) + encoder.scales(tokens.numbers)).split(np.diff(batch.offsets).tolist())
    for block in encoder.blocks:
        layer = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0, norm_first=True)
        layer.norm1, layer.norm2, layer.linear1, layer.linear2 = block.project[0], *block.feed[:2], block.feed[3]
        layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.project[1].parameters()
        layer.self_attn.out_proj = block.merge[0]
        hidden = [layer(history) for history in hidden]
    outputs = encoder.eval()(tokens).slots, encoder.norm(torch.cat(hidden))
    direction = torch.randn(outputs[0].shape)
    results = [(out, *torch.autograd.grad(out, list(encoder.parameters()), direction)) for out in outputs]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_the_encoder_never_leaves_its_device(encoded):
    """The meta device has no data, so any trip through NumPy or the CPU raises."""
    encoder, batch = encoded
    users = encoder.to("meta")(batch.on(torch.device("meta"))).users
    users.sum().backward()
    assert users.is_meta and all(parameter.grad.is_meta for parameter in encoder.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_a_gpu_gives_the_vectors_and_gradients_of_the_cpu(encoded, training, tolerance):
    encoder, batch = encoded
    results = []
    for network in (encoder.eval(), copy.deepcopy(encoder).cuda().train(training)):
        users = network(batch.on(network.table.weight.device)).users
        gradients = torch.autograd.grad(users[:, 0].mean(), list(network.parameters()))
        results.append([each.cpu() for each in (users, *gradients)])
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)
