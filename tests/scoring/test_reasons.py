"""A planted cause comes first among a row's reasons, with its value and its direction."""

import re

import numpy as np
import pyarrow as pa
import pytest
from planted import Stages, events, smoke, table

from ugl.data.tables import read_events
from ugl.scoring.encoded import Encoded
from ugl.scoring.training_set import TrainingSet
from ugl.scoring.trees import Forest

USERS = np.arange(600)
DATES = {40: "train", 50: "train", 60: "valid", 70: "test"}
HAS_CRASHED = USERS % 3 == 0


@pytest.fixture(scope="module", params=["trees", "encoder"])
def crashes(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    user = USERS.repeat(30)
    log = pa.concat_tables(
        [
            events(user, rng.uniform(0, 75, len(user)), rng.choice(["login", "match"], len(user))),
            events(USERS, 36 + rng.random(600) / 10, np.where(HAS_CRASHED, "crash", "login")),
        ]
    )
    labels = pa.concat_tables(
        table(USERS, day, label=(HAS_CRASHED ^ (rng.random(600) < 0.1)) * 1, split=split)
        for day, split in DATES.items()
    )
    config = smoke(
        candidates=["history-summary"], scorer={"members": [request.param]}, finetune={"steps": 100, "epochs": 20}
    )
    return Stages(tmp_path_factory.mktemp("crashes"), config, log, labels), read_events(log)


def test_the_cause_is_the_first_reason(crashes):
    run, log = crashes
    reasons = np.array(run.scorer.answer(log, table(USERS, 70), explain=True)["reasons"].to_pylist())
    assert np.char.startswith(reasons[HAS_CRASHED], "no crash for 34 days, 1 in all (raises)").mean() > 0.9
    assert np.char.startswith(reasons[~HAS_CRASHED], "no crash yet (lowers)").mean() > 0.9
    assert next(iter(run.result.drivers)) == "crash events"


def test_a_strangers_reasons_have_no_missing_number(crashes):
    run, log = crashes
    (reasons,) = run.scorer.answer(log, table(["new"], 70), explain=True)["reasons"].to_pylist()
    assert reasons and not re.search(r"\bnan\b", reasons)


def test_the_trees_contributions_add_up_and_their_features_have_names(crashes):
    run, _ = crashes
    rows = TrainingSet(run.data, run.examples)
    forest = Forest.load("trees", run.outputs / "baselines/models/trees/bundle")
    encoded = Encoded(run.scorer.encoder, rows.log, rows.labelled.examples[rows.test])
    assert np.ptp(forest.logits(encoded) - forest.contributions(encoded).sum(1)) < 1e-6
    assert any(name.startswith("user/crash/age") for name in forest.boosters[0].feature_name())
