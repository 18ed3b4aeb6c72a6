"""Event properties, item text and item vectors reach the encoder and the scorer. Nothing else here tells the labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from planted import Stages, at, events, smoke, table

from ugl.data.log import EventLog
from ugl.data.tables import read_attributes, read_events
from ugl.evaluation.metrics import auc
from ugl.evaluation.probes import Targets, cross_fitted
from ugl.schema.errors import InputError
from ugl.schema.time import instant
from ugl.scoring.members import Fitted

USERS = 400
TOPICS = 4
DATES = {30: "train", 40: "train", 50: "valid", 60: "test"}
CONFIG = smoke(
    candidates=["history-summary"],
    summary={"width": 32, "rows": 4000, "steps": 150},
    finetune={"steps": 100, "epochs": 20},
    trees={"max_rounds": 60},
    scorer={"members": ["encoder", "trees"]},
)


def labelled(user, label, **columns):
    return pa.concat_tables(table(user, day, label=label * 1, split=split, **columns) for day, split in DATES.items())


def member_aucs(run):
    is_test = pc.equal(run.data.labels["split"], "test").to_numpy()
    y = run.data.labels["label"].to_numpy()[is_test]
    members = Fitted.within(run.networks, run.outputs / "baselines/models")
    return {each.folder.name: auc(y, each.scores[is_test]) for each in members if each.folder.name != "forecast"}


def probe_auc(encoder, log, is_positive):
    """Of a linear model on the frozen vectors."""
    embedded = encoder.embed(read_events(log), instant(int(at(70))))
    user = embedded["user_id"].cast(pa.int64()).to_numpy()
    targets = Targets(is_positive[user][:, None], np.ones((len(user), 1), bool))
    return targets.auc(cross_fitted(np.array(embedded["embedding"].to_pylist()), targets, user // 8 % 3, 3))


@pytest.fixture(scope="module")
def spenders(tmp_path_factory):
    rng = np.random.default_rng(0)
    user = np.arange(USERS).repeat(30)
    log = events(user, rng.integers(140, size=len(user)) / 2)
    log = log.append_column("amount", [(rng.lognormal(size=len(user)) * (1 + 3 * (user % 2))).round(2)])
    log = log.append_column("device", [np.where(rng.random(len(user)) < 0.2 + 0.6 * (user // 2 % 2), "pc", "phone")])
    labels = labelled(np.arange(USERS), np.arange(USERS) % 4 == 3)
    return Stages(tmp_path_factory.mktemp("spenders"), CONFIG, log, labels), log


def test_properties_reach_the_vector_and_each_member(spenders):
    run, log = spenders
    for trait in (np.arange(USERS) % 2, np.arange(USERS) // 2 % 2):
        assert probe_auc(run.scorer.encoder, log, trait > 0) > 0.95
    assert min(member_aucs(run).values()) > 0.95
    assert "Event properties: amount (number), device (category)." in run.result.notes


def test_neither_later_properties_nor_the_order_of_rows_change_a_model(spenders, tmp_path):
    run, log = spenders
    is_later = pc.greater_equal(log["ts"], instant(int(at(60))))
    changed = log.drop_columns(["amount", "device"])
    changed = changed.append_column("device", pc.if_else(is_later, "tv", log["device"]))
    changed = changed.append_column("amount", pc.if_else(is_later, "free", log["amount"].cast(pa.string())))
    changed = changed.take(np.random.default_rng(0).permutation(len(log)))
    rows = run.data.labels.filter(pc.field("split") == "test")
    np.testing.assert_array_equal(*(run.scorer.score(read_events(each), rows) for each in (changed, log)))
    assert Stages(tmp_path, CONFIG, changed, run.data.labels).scorer.info.files == run.scorer.info.files


def test_a_user_alone_gets_the_same_score_and_without_a_property_none(spenders):
    run, log = spenders
    rows = run.data.labels.filter(pc.field("split") == "test")[:1]
    own = log.filter(pc.field("user_id") == rows["user_id"][0])
    assert run.scorer.score(read_events(own), rows) == pytest.approx(run.scorer.score(read_events(log), rows), abs=1e-5)
    with pytest.raises(InputError, match="'device', which the events lack"):
        run.scorer.score(read_events(own.drop_columns("device")), rows)


@pytest.mark.parametrize("column", ["title", "embedding"])
def test_items_that_nobody_has_had_are_matched_by_their_content(tmp_path, column):
    """As in news: each item is read once, and those that are asked about are new."""
    rng = np.random.default_rng(0)
    user = np.arange(USERS).repeat(20)
    asked = np.tile(np.arange(USERS).repeat(2), len(DATES))
    topic = np.r_[user % TOPICS, (asked + np.resize([0, 1, 0, 2, 0, 3], len(asked))) % TOPICS]
    content = {
        "title": [
            f"Story {at}: word{own}x{rng.integers(6)} word{own}x{rng.integers(6)}" for at, own in enumerate(topic)
        ],
        "embedding": list(rng.normal(size=(TOPICS, 24))[topic] + rng.normal(size=(len(topic), 24))),
    }
    items = pa.table({"item_id": np.arange(len(topic)).astype(str), column: content[column]})
    log = events(user, rng.uniform(0, 70, len(user)), item=np.arange(len(user)))
    days, splits = (np.repeat(list(each), 2 * USERS) for each in (DATES, DATES.values()))
    is_liked = topic[len(user) :] == asked % TOPICS
    labels = table(asked, days, item_id=len(user) + np.arange(len(asked)), label=is_liked * 1, split=splits)
    run = Stages(tmp_path, CONFIG, log, labels, items)

    encoder = run.scorer.encoder
    assert probe_auc(encoder, log, np.arange(USERS) % TOPICS == 0) > 0.95
    assert min(member_aucs(run).values()) > 0.95
    indexed = EventLog.of(log, labels)
    coded, rows = encoder.coded(indexed), indexed.rows(labels)
    for each, least, most in ((encoder, 0.95, 1), (encoder.untrained(), 0.5, 0.5)):
        match = each.summary.forecasts(coded, rows, each.encode(coded, rows))[:, 3]
        assert least <= auc(is_liked * 1, match) <= most
    if column == "embedding":
        shorter = read_attributes(pa.table({"item_id": ["0"], column: [[0.5, 1.5]]}), "item_id")
        with pytest.raises(InputError, match="had 24 numbers a row in training"):
            run.scorer.score(log, labels[:5], shorter)
