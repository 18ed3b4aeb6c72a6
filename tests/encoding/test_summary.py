import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from planted import at, events, random_events, smoke
from scipy.spatial.distance import cdist

import ugl
from ugl.config import Config
from ugl.data.log import EventLog, Rows
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.metrics import auc
from ugl.evaluation.probes import Probes, effective_rank
from ugl.features.bags import count_by_code, decayed_items
from ugl.features.timelines import own_events
from ugl.schema.time import DAY, instant

SUMMARY = "history-summary"
CUTOFF = 80
GENRES, ITEMS_A_GENRE = 12, 25


def day(number):
    return instant(int(at(number)))


def before(log, number):
    return log.filter(pc.less(log["ts"], day(number)))


def vectors(encoder, log, number=CUTOFF):
    return np.array(encoder.embed(log, day(number))["embedding"].to_pylist())


@pytest.fixture(scope="module")
def fans():
    """Each user has a pace and a genre, which a third of their events are in."""
    rng = np.random.default_rng(0)
    user = np.arange(1500).repeat(rng.integers(8, 50, 1500))
    genre = np.where(rng.random(len(user)) < 1 / 3, user % GENRES, rng.integers(GENRES, size=len(user)))
    item = genre * ITEMS_A_GENRE + rng.integers(ITEMS_A_GENRE, size=len(user))
    known = np.arange(GENRES * ITEMS_A_GENRE)
    items = pa.table({"item_id": known.astype(str), "genre": (known // ITEMS_A_GENRE).astype(str)})
    return events(user, rng.uniform(0, 120, len(user)), item=item), items


@pytest.fixture(scope="module")
def encoder(fans):
    config = smoke(summary={"width": 16, "rows": 8000, "steps": 200})
    return ugl.pretrain(fans[0], SUMMARY, items=fans[1], as_of=day(CUTOFF), config=config).encoder


def test_bags_count_each_rows_own_events():
    log = EventLog.of(events([1, 1, 1, 1, 2], [0, 2, 3, 4, 1], item=["b", "a", "b", "a", "b"]))
    rows = Rows(np.array([0, 1, 0, 1]), at([4, 2, 1, 0]))
    assert count_by_code(log.item, *log.spans(rows)).toarray().tolist() == [[1, 2], [0, 1], [0, 1], [0, 0]]
    expected = [[1 / 4, 1 / 16 + 1 / 2], [0, 1 / 2], [0, 1 / 2], [0, 0]]
    np.testing.assert_allclose(decayed_items(log, rows, DAY).toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("candidate", sorted({*Config().candidates, "ugl+msdp"} - {"scratch"}))
def test_each_default_objective_beats_its_untrained_network_and_keeps_its_rank(fans, candidate):
    log, items = fans
    config = smoke(
        encoder={"width": 16, "max_tokens": 64, "tokens": "runs"},
        pretrain={"steps": 300, "batch_size": 64, "learning_rate": 0.01},
        summary={"rows": 8000, "steps": 200},
    )
    trained = ugl.pretrain(log, candidate, items=items, as_of=day(CUTOFF), config=config).encoder
    indexed = EventLog.of(log)
    probes = Probes.of(indexed, items, int(at(CUTOFF)), int(at(120)))
    pretrained, untrained = (
        probes.metrics("", probes.scores(each.encode(each.coded(indexed), probes.rows))).auc
        for each in (trained, trained.untrained())
    )
    assert pretrained > untrained + 0.01
    assert effective_rank(vectors(trained, log)) > 4


def test_training_sees_nothing_from_the_cutoff_on(fans, encoder):
    log, items = fans
    later = events(np.arange(3000), CUTOFF, action="new", item=np.arange(3000) % 700)
    changed = pa.concat_tables([before(log, CUTOFF), later])
    other = ugl.pretrain(changed, SUMMARY, items=items, as_of=day(CUTOFF), config=encoder.info.config).encoder
    np.testing.assert_array_equal(vectors(other, log), vectors(encoder, log))


def test_a_vector_depends_on_the_users_own_earlier_events_alone():
    log = random_events(0)
    encoder = ugl.pretrain(log, SUMMARY, config=smoke()).encoder
    together = encoder.embed(log, day(30)).to_pydict()
    for user, vector in zip(together["user_id"], together["embedding"], strict=True):
        own = before(log, 30).filter(pc.field("user_id") == user)
        np.testing.assert_allclose(vectors(encoder, own, 30), [vector], atol=1e-5)


def test_a_vector_remembers_what_came_before_hundreds_of_other_events(encoder):
    old = events(np.arange(3)[:, None], np.arange(10, 16), item=np.array([[0], [6], [100]]) + np.arange(6))
    recent = events(np.arange(3)[:, None], np.linspace(60, 79, 200), item=200 + np.arange(200) % 50)
    fan, same_genre, other_genre = vectors(encoder, pa.concat_tables([old, recent]))
    assert 0 < np.linalg.norm(fan - same_genre) < np.linalg.norm(fan - other_genre)


@pytest.mark.parametrize("column", ["genre", "title"])
def test_an_item_that_came_after_training_counts_through_its_attributes_or_text(fans, column):
    log, items = fans
    genres = np.arange(GENRES)
    new = [f"new{genre}" for genre in genres]
    items = pa.concat_tables([items, pa.table({"item_id": new, "genre": genres.astype(str)})])
    titles = [f"Épée{row['genre']}: part #{row['item_id']}" for row in items.to_pylist()]
    titles[-GENRES:] = [f"ÉPÉE{genre}, the return" for genre in genres]
    items = items.append_column("title", [titles]).select(["item_id", column])
    config = smoke(summary={"width": 32, "rows": 8000, "steps": 200})
    encoder = ugl.pretrain(log, SUMMARY, items=items, as_of=day(CUTOFF), config=config).encoder
    # Less each group's mean, which only tells that its items are known, or new.
    of_known, of_new = (vectors(encoder, events(genres + 10, 70, item=item)) for item in (genres * ITEMS_A_GENRE, new))
    distances = cdist(of_new - of_new.mean(0), of_known - of_known.mean(0), "cosine")
    assert distances.argmin(1).tolist() == genres.tolist()


def test_tastes_count_for_less_where_items_do_not_last(fans, encoder):
    rng = np.random.default_rng(0)
    days = rng.uniform(0, CUTOFF, 20_000)
    story = (10 * days).astype(int) - rng.integers(10, size=len(days))
    items = pa.table({"item_id": np.arange(-10, 800).astype(str), "section": (np.arange(810) % 5).astype(str)})
    news = ugl.pretrain(
        events(rng.integers(500, size=len(days)), days, item=story), SUMMARY, items=items, config=smoke()
    )
    assert [basis.weight.item() for basis in news.encoder.summary.summariser.bases] == pytest.approx([0.2, 1])
    assert [basis.weight.item() for basis in encoder.summary.summariser.bases] == [1, 1]


def test_the_forecasts_tell_who_comes_back_and_what_they_have_again():
    """Half of the users stop, each at a time of their own. Each has one staple among their items."""
    rng = np.random.default_rng(0)
    user = np.arange(800).repeat(60)
    days = rng.uniform(0, 100, len(user))
    item = np.where(rng.random(len(user)) < 0.5, user % 50, rng.integers(250, size=len(user)))
    is_kept = days < rng.uniform(0, 160, 800)[user]
    log = events(user[is_kept], days[is_kept], item=item[is_kept])
    config = smoke(summary={"width": 16, "rows": 8000, "steps": 200})
    encoder = ugl.pretrain(log, SUMMARY, as_of=day(CUTOFF), config=config).encoder
    indexed = EventLog.of(log)
    earlier = Rows(indexed.user, np.full(len(indexed), at(CUTOFF)), indexed.item)[indexed.ts < at(CUTOFF)][::10]
    coded = encoder.coded(indexed)
    forecasts = encoder.summary.forecasts(coded, earlier, encoder.encode(coded, earlier))
    for column, rows in ((2, Rows(earlier.user, earlier.ts)), (6, earlier)):
        assert auc((own_events(indexed, rows).ahead(11 * DAY) > 0) * 1, forecasts[:, column]) > 0.85


def test_a_stored_summary_gives_the_same_vectors(fans, encoder, tmp_path):
    encoder.save(tmp_path)
    np.testing.assert_array_equal(vectors(UserEncoder.load(tmp_path), fans[0]), vectors(encoder, fans[0]))


@pytest.mark.parametrize(
    ("settings", "width"),
    [({}, 128), ({"encoder": {"width": 32}}, 32), ({"encoder": {"width": 32}, "summary": {"width": 8}}, 8)],
)
def test_a_width_that_was_asked_for_holds_for_the_summary_too(settings, width):
    assert Config(**settings).summary.width == width
