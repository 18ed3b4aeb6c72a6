import numpy as np
import pyarrow as pa
import pytest
import torch
from planted import at, events, random_events, smoke

import ugl
from ugl.config.objectives import OBJECTIVES, SUMMARY_TERMS
from ugl.config.objectives import TERMS as TERM_NAMES
from ugl.data.log import EventLog, Rows
from ugl.encoding.batch import ITEM_FIELD, KIND_FIELD, TokenBatch
from ugl.encoding.vocabulary import FIRST_KIND, CodedLog, Vocabulary
from ugl.models.encoder import Encoder
from ugl.objectives.corpus import Corpus
from ugl.objectives.masking import Masker
from ugl.objectives.objective import Objective
from ugl.objectives.terms import TERMS, PromptedOccurrence
from ugl.schema.time import DAY
from ugl.training.loop import Job, Plan, train


def corpus_of(log, cutoff_day, **pretrain):
    config = smoke(pretrain=pretrain, encoder={"width": 32})
    past = EventLog.of(log).before(at(cutoff_day))
    return Corpus(CodedLog(past, Vocabulary.fit(past, None, 100), None, config), int(at(cutoff_day)))


@pytest.fixture(scope="module")
def long_tail():
    rng = np.random.default_rng(0)
    item = rng.choice(["hit", "known", "rare"], 6000, p=[0.8, 0.17, 0.03])
    return corpus_of(events(rng.integers(1500, size=6000), rng.uniform(0, 60, 6000), item=item), 60)


def measured_rates(corpus, alpha):
    masker, rng = Masker(corpus, alpha), np.random.default_rng(0)
    batch = TokenBatch.of(corpus.coded, corpus.log.everyone(corpus.cutoff))
    offered = np.bincount(corpus.log.item[batch.event[batch.codes[:, KIND_FIELD] == FIRST_KIND]])
    hidden = np.mean([np.bincount(corpus.log.item[batch.event[masker(batch, rng)[1]]]) for _ in range(40)], 0)
    return hidden / offered, hidden.sum() / offered.sum()


def test_masking_rates_follow_rarity_within_the_same_budget(long_tail):
    (hit, known, rare), mean = measured_rates(long_tail, 0.5)
    assert known / hit == pytest.approx((0.8 / 0.17) ** 0.5, rel=0.1)
    assert rare == pytest.approx(0.40, abs=0.02) and mean == pytest.approx(0.2, abs=0.01)
    assert measured_rates(long_tail, 0)[0] == pytest.approx([0.2] * 3, abs=0.02)


def test_no_visible_token_gives_a_hidden_item_away(long_tail):
    batch = TokenBatch.of(long_tail.coded, long_tail.log.everyone(long_tail.cutoff))
    masked, targets = Masker(long_tail, 0.5)(batch, np.random.default_rng(0))
    hidden = set(zip(batch.row[targets], batch.codes[targets, ITEM_FIELD], strict=True))
    assert len(hidden) > 100
    assert not hidden & set(zip(masked.row, masked.codes[:, ITEM_FIELD], strict=True))


@pytest.mark.parametrize("cutoff_day", [0.7, 3, 40, 100])
def test_no_window_passes_the_cutoff_and_a_short_log_says_so(cutoff_day):
    corpus, rng = corpus_of(random_events(1, days=120), cutoff_day), np.random.default_rng(0)
    for _ in range(20):
        rows = corpus.draw(rng)
        windows = corpus.draw_windows(rows, rng)
        assert (rows.ts[:, None] + windows).max() <= corpus.cutoff and windows.min() > 0
    assert bool(corpus.notes) == (cutoff_day < 60)


def test_targets_count_from_the_row_up_to_the_end_of_the_window():
    corpus = corpus_of(events(1, [0, 10, 11, 12, 15, 50], item=["a", "a", "b", "a", "c", "b"]), 90, behaviours=2)
    counts = corpus.count_ahead(Rows(np.array([0]), at([10])), np.array([[1, 5, 6]]) * DAY)
    assert counts[0].tolist() == [[1, 1, 0], [3, 2, 1], [4, 2, 1]]


def test_the_window_prompt_moves_the_prediction_toward_the_truth():
    """Users play once every 20 days, so just after a visit a short window is empty and a long one is not."""
    user = np.arange(200)[:, None]
    corpus = corpus_of(events(user, user / 10 + np.arange(0, 200, 20)), 200)
    torch.manual_seed(0)
    encoder = Encoder(corpus.coded.vocabulary.size, corpus.coded.config.encoder)
    objective = Objective(corpus, encoder, {PromptedOccurrence: 1})
    train(Job(objective, lambda _, rng, part: objective(rng)), Plan("test", 0, 120, 0.01))
    users = encoder(TokenBatch.of(corpus.coded, Rows(np.array([0]), at([101]))).on(torch.device("cpu"))).users
    short, long = objective.terms[0].logits(users, np.array([[3, 28]]) * DAY)[0, :, 0].sigmoid().tolist()
    assert short < 0.2 and long > 0.8


@pytest.mark.parametrize("name", [name for name in OBJECTIVES if name != "scratch"])
def test_every_objective_learns(name):
    user = np.arange(60)[:, None]
    log = events(user, np.arange(0, 90, 9) + user / 30, action=["play", "buy"] * 5, item=user % 5 + np.arange(10) % 3)
    budget = {"steps": 60, "batch_size": 32, "learning_rate": 0.01}
    config = smoke(pretrain=budget, summary=budget | {"rows": 2000})
    losses = [loss for _, loss in ugl.pretrain(log, name, config=config).losses]
    assert np.mean(losses[-5:]) < 0.85 * losses[0]


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_survives_a_log_with_almost_nothing_in_it(name):
    log = events([1, 2], [0, 3])
    vectors = ugl.pretrain(log, name, config=smoke(pretrain={"steps": 3, "batch_size": 2})).embed(log)["embedding"]
    assert np.isfinite(vectors.to_pylist()).all() and len(vectors) == 2


def test_the_config_knows_every_term():
    assert sorted([*TERMS, *SUMMARY_TERMS]) == TERM_NAMES


class HistoryLength(torch.nn.Module):
    def __init__(self, corpus, width):
        super().__init__()
        self.head = torch.nn.Linear(width, 1)

    def forward(self, draw):
        first, end = draw.corpus.log.spans(draw.rows)
        return (self.head(draw.users)[:, 0] - torch.tensor(end - first).log1p()).square().mean()


@pytest.mark.parametrize(
    ("objective", "objectives"),
    [({HistoryLength: 1, "consistency": 0.1}, {}), ("mine", {"mine": {f"{__name__}:HistoryLength": 1}})],
)
def test_an_objective_of_ones_own_trains_the_encoder(objective, objectives):
    config = smoke(objectives=objectives, pretrain={"steps": 80, "batch_size": 32, "learning_rate": 0.01})
    pretrained = ugl.pretrain(random_events(0).to_pandas(), objective, config=config)
    assert pretrained.losses[-1][1] < pretrained.losses[0][1] / 5
    assert pretrained.embed(random_events(0)).schema.field("embedding").type == pa.list_(pa.float32(), 16)


def test_a_misspelt_candidate_gets_the_nearest_name():
    with pytest.raises(ugl.InputError, match="msdp"):
        ugl.pretrain(random_events(0), "mdsp")
