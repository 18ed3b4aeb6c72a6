import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
import torch
from planted import at, dataset, events, smoke, table

from ugl.config import Config
from ugl.data.log import EventLog, Rows
from ugl.encoding.vocabulary import CodedLog, Vocabulary
from ugl.features.examples import Examples
from ugl.models.adfm import Adfm, AdfmInput, Attention, Memory, top_k
from ugl.models.devices import segments_on
from ugl.schema.time import micros
from ugl.scoring.batches import network_input
from ugl.scoring.encoded import Encoded
from ugl.scoring.explanation import kept_behaviours
from ugl.scoring.networks import Fit
from ugl.scoring.training_set import TrainingSet
from ugl.training.pretraining import pretrain_encoder

USERS, NOISE, KEEP = 6000, 40, 4


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One event of each history says which ad the user clicks, if any. The rest is noise, much of it repeated."""
    rng = np.random.default_rng(0)
    user, taste = np.arange(USERS)[:, None], np.arange(USERS)[:, None] % 3
    noise = np.char.add("noise", rng.integers(300, size=(USERS, NOISE)).astype(str)).repeat(
        rng.integers(1, 4, NOISE), 1
    )
    signal = np.char.add("signal", (taste + 2 * rng.integers(3, size=taste.shape)).astype(str))
    history = np.hstack([noise, np.where(taste < 2, signal, "noise0")])
    log = pa.concat_tables([events(user, rng.uniform(0, 30, history.shape), item=history), events(0, 70)])
    part = np.digitize(user, [0.7 * USERS, 0.9 * USERS])
    split = np.array(["train", "valid", "test"])[part]
    labels = table(user, 40 + 10 * part, item_id=["ad0", "ad1"], label=(taste == [0, 1]).astype(int), split=split)
    folder = tmp_path_factory.mktemp("planted")
    rows = TrainingSet(dataset(folder, Config(), log, labels), folder / "examples")
    rows.build(Config(scorer={"members": ["adfm"]}))
    return rows


def fitted(rows, **settings):
    settings = {
        "keep": KEEP,
        "steps": 240,
        "learning_rate": 0.01,
        "epochs": 50,
        "batch_size": 64,
        "counts": False,
    } | settings
    config = smoke(adfm=settings, encoder={"width": 4, "max_tokens": 1})
    encoder = pretrain_encoder(rows.log, micros(rows.data.task.valid_start), None, config, "scratch")[0]
    fit = Fit("adfm", Encoded(encoder, rows.log, rows.labelled.examples), rows, rows.train)
    progress = fit.run(valid=rows.valid)
    kept = kept_behaviours(fit.member.network, fit.coded, fit.inputs.rows[rows.valid]).to_pylist()
    assert {text.count(";") for text in kept} == {KEEP - 1}
    return np.mean(["signal" in text for text in kept]) / (2 / 3), max(auc for _, auc in progress.valid_auc)


def test_the_kept_set_holds_the_planted_signal_far_above_chance(planted):
    held, auc = fitted(planted)
    assert held > 0.9 and auc > 0.95


@pytest.mark.parametrize("selection", ["latest", "random"])
def test_the_controls_keep_the_signal_by_chance_alone(planted, selection):
    held, auc = fitted(planted, selection=selection, steps=20)
    assert held < 2 * KEEP / NOISE and auc < 0.7


def untrained(log, **settings):
    config, log = smoke(adfm=settings), EventLog.of(log)
    coded = CodedLog(log, Vocabulary.fit(log, None, 100), None, config)
    torch.manual_seed(0)
    return Adfm(coded.vocabulary.size, 1, 1, [], config.adfm), coded


def examples(users, days):
    rows = Rows(np.array(users, np.int32), at(days), np.zeros(len(users), np.int32))
    return Examples(rows, ["x"], np.zeros((len(rows), 1), np.float32), np.zeros((len(rows), 0), np.int32))


def test_a_group_counts_its_events_before_the_row_and_no_others():
    network, coded = untrained(events(1, [0, 20, 40, 41, 50], item=["a", "a", "a", "b", "a"]))
    (text,) = kept_behaviours(network, coded, examples([0], [50]).rows).to_pylist()
    assert "play item=a (3x, 10.0 days ago" in text and "play item=b (1x, 9.0 days ago" in text


def test_the_selector_and_the_extractors_take_turns():
    network, _ = untrained(events(1, [0, 1]))
    selector = set(network.selector.parameters())
    turns = [set(network.trained_at(step)) for step in range(4)]
    assert turns[3] == selector and turns[0] == turns[2] == set(network.parameters()) - selector


def test_rows_without_history_or_leftovers_have_a_finite_loss():
    network, coded = untrained(events(1, [5, 6]))
    for step in range(4):
        loss = network.loss(*network_input(network, coded, examples([0, 0], [1, 9])), torch.tensor([0.0, 1.0]), step)
        assert loss.isfinite()


def test_histories_of_fifty_thousand_events_take_bounded_memory():
    rng = np.random.default_rng(0)
    network, coded = untrained(events(1, rng.uniform(0, 300, 50_000), item=rng.integers(20_000, size=50_000)))
    batch = examples([0] * 64, np.linspace(290, 301, 64))
    network(*network_input(network, coded, batch[:1]))
    tracemalloc.start()
    rows, histories = network_input(network, coded, batch)
    loss = network.loss(rows, histories, torch.ones(64), 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loss.isfinite() and peak < 20e6
    assert len(histories.long.codes) == 64 * network.config.max_groups


@pytest.mark.parametrize("most", [1, 3, 20])
def test_the_highest_keys_are_those_of_a_stable_sort(most):
    rng = np.random.default_rng(most)
    offsets = np.r_[0, rng.integers(0, 30, 50).cumsum()]
    key = rng.integers(6, size=offsets[-1])
    expected = [np.argsort(-part, kind="stable").argsort() < most for part in np.split(key, offsets[1:-1])]
    found = top_k(torch.tensor(key), segments_on(offsets, torch.device("cpu")), most)
    np.testing.assert_array_equal(found, np.concatenate(expected))


def test_attention_equals_a_loop_over_candidates():
    rng, _ = np.random.default_rng(0), torch.manual_seed(0)
    offsets, sequence = np.r_[0, 0, rng.integers(0, 40, 8).cumsum()], np.r_[0, rng.integers(9, size=20)]
    vectors, candidates, attention = torch.randn(offsets[-1], 16), torch.randn(21, 16), Attention(16)
    value, own = torch.randint(-1, 4, (offsets[-1],)), torch.randint(-1, 4, (21,))
    expected = []
    for candidate, wanted, part in zip(
        candidates, own, map(slice, offsets[sequence], offsets[sequence + 1], strict=True), strict=True
    ):
        same = ((value[part] == wanted) & (wanted >= 0)).float()[:, None]
        products = (attention.key(vectors[part]) * attention.query(candidate)).view(-1, 2, 8).sum(2)
        weights = torch.cat([products + same * attention.same_bonus, attention.nothing[None]]).softmax(0)[:-1]
        interest = (weights[..., None] * vectors[part].view(-1, 2, 8)).sum(0).flatten()
        expected.append(torch.cat([interest, interest * candidate, 4 * (weights * same).sum(0)]))
    memory = Memory(vectors, value, segments_on(offsets, torch.device("cpu")))
    found = attention(memory, candidates, AdfmInput(None, None, torch.tensor(sequence)[:, None], own[:, None]))
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-4)
