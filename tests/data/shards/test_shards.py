"""A log that is read in chunks, sharded and sampled gives what the same log gives whole."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from planted import Stages, dataset, smoke

import ugl
from ugl.data import tables
from ugl.data.examples.simulate import simulate
from ugl.data.output import write_table
from ugl.data.reading import cells, limits, local_text
from ugl.data.reading.events import log_reading
from ugl.data.sampling import in_sample
from ugl.data.shards import partition
from ugl.data.shards.shard import decoded
from ugl.data.tables import open_log, read_events
from ugl.features import matrix as features
from ugl.features import popularity
from ugl.integrations.validation.checks import check_dataset
from ugl.scoring import scorer

LOG = simulate(users=500, days=90)
DEFAULT = ugl.Config()


@pytest.fixture
def small_pieces(monkeypatch):
    """From when it is called, a few thousand events count as a large log."""

    def shrink():
        for module, name, size in [
            (cells, "CHUNK_BYTES", 50_000),
            (limits, "ROW_BYTES", 8_000),
            (local_text, "BATCH_ROWS", 150),
            (tables, "EVENTS_IN_MEMORY", 1_000),
            (partition, "SHARD_EVENTS", 3_000),
            (partition, "RUN_EVENTS", 5_000),
            (features, "BLOCK_EVENTS", 1_000),
            (features, "ROWS_AT_ONCE", 100),
            (popularity, "ROWS_AT_ONCE", 70),
            (scorer, "ROWS_AT_ONCE", 150),
        ]:
            monkeypatch.setattr(module, name, size)

    return shrink


def rows_of(table):
    return sorted(map(str, decoded(table).to_pylist()))


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl.gz", "log.parquet"])
def test_tokens_are_the_same_and_in_the_same_order(small_pieces, tmp_path, name):
    path = tmp_path / name
    pq.write_table(LOG.events, path, row_group_size=1500) if "parquet" in name else write_table(LOG.events, path)
    whole = ugl.tokens(path)
    small_pieces()
    with open_log(path) as log:
        assert len(log.parts) > 5
        spilled = log.parts[0]
    assert ugl.tokens(path) == whole and not spilled.exists()


@pytest.mark.parametrize("seed", range(3))
def test_bad_rows_keep_their_numbers_across_chunks(small_pieces, tmp_path, seed):
    write_table(LOG.events[:8000], path := tmp_path / "log.csv")
    lines, rng = path.read_text().splitlines(), np.random.default_rng(seed)
    for at in [*rng.integers(1, len(lines), 100), -1]:
        user, action, *rest = lines[at].split(",")
        damaged = [[user, action], [user, "", *rest], [user, action, *rest[:-1]], [user, action, *rest, "more"]]
        lines[at] = ",".join(damaged[rng.integers(4)])
    path.write_text("\n".join(lines))
    whole = log_reading(path, DEFAULT.input, tmp_path / "whole")
    small_pieces()
    pieces = log_reading(path, DEFAULT.input, tmp_path / "pieces")
    assert pieces.set_aside.to_pylist() == whole.set_aside.to_pylist() and len(whole.set_aside) > 50
    assert rows_of(pa.concat_tables(pieces.log)) == rows_of(pa.concat_tables(whole.log))


def test_what_only_the_whole_file_shows_is_still_seen(small_pieces, tmp_path):
    def read(*stretches):
        (tmp_path / "log.csv").write_text("user_id,action,ts\n" + "".join(f"{line}\n" * 6000 for line in stretches))
        return read_events(tmp_path / "log.csv")

    small_pieces()
    assert pc.min(read("a,play,01/02/2026", "a,play,13/02/2026")["ts"]).as_py().month == 2
    with pytest.raises(ugl.InputError, match="mixes day-first and month-first"):
        read("a,play,13/02/2026", "a,play,02/02/2026", "a,play,02/14/2026")
    with pytest.raises(ugl.InputError, match="action is blank"):
        read("a,play,2026-01-01", "a,,2026-01-01")
    with pytest.raises(ugl.InputError, match="has no action before row"):
        read("a,,2026-01-01", "a,play,2026-01-01")


def test_an_event_delivered_again_in_another_chunk_counts_once(small_pieces, tmp_path):
    events = LOG.events[:9000].append_column("event_id", pa.arange(0, 9000))
    small_pieces()
    reading = log_reading([events, LOG.events[9000:], events[::7]], DEFAULT.input, tmp_path)
    assert reading.redelivered == len(events[::7]) and rows_of(pa.concat_tables(reading.log)) == rows_of(LOG.events)


@pytest.mark.parametrize(
    "task",
    [
        {"max_rows": 900, "side_tasks": [{"kind": "category", "horizon_days": 7}]},
        {"kind": "conversion"},
        {"kind": "sampled_clicks"},
    ],
)
def test_labels_and_validation_do_not_depend_on_the_shards(small_pieces, tmp_path, task):
    config = smoke(task=task, input={"as_of": "2026-03-25"})
    whole = dataset(tmp_path / "whole", config, LOG.events, None, LOG.items)
    small_pieces()
    pieces = dataset(tmp_path / "pieces", config, LOG.events, None, LOG.items)
    assert pieces.manifest == whole.manifest and pieces.labels == whole.labels and len(pieces.log.parts) > 5
    assert check_dataset(pieces, config.validation) == check_dataset(whole, config.validation)


SAMPLED = smoke(candidates=["ugl"], sample={"max_events": len(LOG.events) // 3})
# Fewer users have labels than the population's share allows, so that some of them are outside the population.
LABELS = LOG.labels.filter(pc.match_substring_regex(LOG.labels["user_id"], "[0-4]$"))


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    return Stages(tmp_path_factory.mktemp("sampled"), SAMPLED, LOG.events, LABELS, LOG.items)


def test_past_the_budget_fitting_sees_whole_users_and_says_so(sampled):
    data = sampled.data
    events, share = data.read_events(), data.manifest.population_share
    users = events["user_id"].unique().cast(pa.string())
    assert len(events) < 2.2 * SAMPLED.sample.max_events and len(data.log) == len(LOG.events)
    assert rows_of(events) == rows_of(LOG.events.filter(pc.is_in(LOG.events["user_id"], users)))
    assert sum("sample.max_events" in note for note in data.manifest.notes) == 2
    # Having a label later must not get a user into pretraining.
    past = data.population()
    assert in_sample(past.users.take(past.user), share).all() and not in_sample(users, share).all()


def test_a_model_fitted_on_a_sample_gives_its_reported_scores_from_the_whole_log(sampled, small_pieces):
    data, model = sampled.data, sampled.scorer
    is_test = pc.equal(data.labels["split"], "test").to_numpy()
    rows = data.labels.set_column(0, "user_id", pc.replace_substring(data.labels["user_id"], "00001", "stranger"))
    whole = model.score(LOG.events, rows), model.answer(LOG.events, rows, explain=True)["kept_behaviours"]
    reported = sampled.scores[is_test]
    assert model.score(LOG.events, data.labels.filter(is_test)) == pytest.approx(reported, abs=1e-5)
    small_pieces()
    with open_log(LOG.events) as log:
        assert model.score(log, rows) == pytest.approx(whole[0], abs=1e-5)
        assert model.answer(log, rows, explain=True)["kept_behaviours"] == whole[1]


def test_the_row_budget_keeps_all_rows_of_some_users(tmp_path):
    split = np.digitize(np.arange(len(LOG.labels)), np.array([0.6, 0.8]) * len(LOG.labels) // 4 * 4)
    labels = LOG.labels.append_column("split", pa.array(["train", "valid", "test"]).take(split))
    some = dataset(tmp_path, smoke(sample={"max_rows": 1500}), LOG.events, labels).labels
    assert 1200 < len(some) == len(labels.filter(pc.is_in(labels["user_id"], some["user_id"].unique()))) < 1800


def test_shards_whose_users_all_come_later_do_no_harm(champion, small_pieces, tmp_path):
    """IDs that are given out in order put the newest users together."""
    joined = LOG.events.group_by("user_id").aggregate([("ts", "min")])
    ids = pc.binary_join_element_wise(joined["ts_min"].cast(pa.string()), joined["user_id"], "")
    events = LOG.events.set_column(0, "user_id", ids.take(pc.index_in(LOG.events["user_id"], joined["user_id"])))
    config = smoke(input={"as_of": "2026-01-25"}, task={"horizon_days": 3})

    def results(folder):
        manifest = dataset(folder, config, events).manifest
        return manifest, ugl.tokens(events, "2026-01-03"), ugl.embed(events, "2026-01-03")

    whole = results(tmp_path / "whole")
    small_pieces()
    pieces = results(tmp_path / "pieces")
    assert pieces[:2] == whole[:2] and pieces[2]["user_id"] == whole[2]["user_id"]
    np.testing.assert_allclose(pieces[2]["embedding"].to_pylist(), whole[2]["embedding"].to_pylist(), atol=1e-5)


def test_a_property_of_a_few_users_is_in_every_shard(small_pieces, tmp_path):
    events = LOG.events.sort_by("user_id")
    pq.write_table(events[:20].append_column("amount", [np.arange(20)]), tmp_path / "a.parquet")
    pq.write_table(events[20:], tmp_path / "b.parquet")
    whole = read_events(tmp_path)
    small_pieces()
    with open_log(tmp_path) as log:
        assert len(log.parts) > 3 and rows_of(pa.concat_tables(log)) == rows_of(whole)
