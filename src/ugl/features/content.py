"""What items are about, by their text and their vectors. It holds for items that no user has had yet."""

import warnings
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sparse
from pydantic import BaseModel

from ugl.data.catalog import look_up, vector_names
from ugl.data.log import EventLog, Rows, commonest, positions
from ugl.data.words import item_words, text_names
from ugl.features.affinity import item_factors
from ugl.features.bags import count_by_code, decayed_rows, one_hot, tf_idf
from ugl.features.counts import Columns
from ugl.features.sparse_rows import SparseRows, cosines, dense_product, product
from ugl.schema.errors import InputError
from ugl.schema.time import DAY

MAX_WORDS = 5_000
AXES = 16
VECTOR_AXES = 48
MAX_TOPICS = 96
ITEMS_A_TOPIC = 5
TOPICS_AN_ITEM = 3
FITTED_ITEMS = 20_000
ITEMS_AT_ONCE = 20_000
HALF_LIVES = (14, np.inf)  # in days


def _stored(values: np.ndarray) -> list:
    return values.astype(float).round(5).tolist()


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)).astype(np.float32)


class Words(BaseModel):
    columns: list[str]
    words: list[str]
    idf: list[float]
    axes: list[list[float]]
    """[words, axes]: an SVD of the items' words."""

    @classmethod
    def fit(cls, items: pa.Table, used: pa.Array) -> Self | None:
        """On words that several items have: a word of one item says no more than its ID."""
        if not (columns := text_names(items)):
            return None
        _, found = item_words(items, columns, used)
        names = found.unique().sort()
        if not (words := commonest(names, positions(found, names), MAX_WORDS)):
            return None
        bags = cls(columns=columns, words=words, idf=[], axes=[]).bags(items, used)
        idf = np.log1p(len(used) / bags.count_nonzero(0))
        axes = item_factors(tf_idf(bags, idf)[0], AXES)[:, ::-1]
        return cls(columns=columns, words=words, idf=_stored(idf), axes=_stored(unit_rows(axes.T).T))

    def bags(self, items: pa.Table, item_ids: pa.Array) -> sparse.csr_array:
        """[items, words]"""
        item, found = item_words(items, self.columns, item_ids)
        known = one_hot(positions(found, pa.array(self.words)), len(self.words))
        return (one_hot(item, len(item_ids)).T @ known).tocsr()

    def places(self, items: pa.Table, item_ids: pa.Array) -> np.ndarray:
        """[items, axes], the strongest axis first."""
        return unit_rows(tf_idf(self.bags(items, item_ids), np.array(self.idf))[0] @ np.array(self.axes))


class Vectors(BaseModel):
    column: str
    mean: list[float]
    axes: list[list[float]]
    """[the vectors' length, axes]: their principal components."""
    topics: list[list[float]]
    """[topics, axes]: the centres of clusters."""

    @classmethod
    def fit(cls, items: pa.Table, column: str, used: pa.Array) -> Self | None:
        from scipy.cluster.vq import kmeans2

        found = look_up(items.select(["item_id", column]), "item_id", used[:: len(used) // FITTED_ITEMS + 1])[column]
        if len(found := found.drop_null()) < 2:
            return None
        vectors = pc.list_flatten(found).to_numpy().reshape(len(found), -1)
        mean = vectors.mean(0)
        axes = unit_rows(item_factors(vectors - mean, VECTOR_AXES)[:, ::-1].T).T[:, : min(vectors.shape)]
        places = unit_rows((vectors - mean) @ axes)
        count = int(np.clip(len(places) // ITEMS_A_TOPIC, 2, MAX_TOPICS))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a cluster is empty
            topics, _ = kmeans2(places, count, minit="points", seed=0)
        return cls(column=column, mean=mean.tolist(), axes=_stored(axes), topics=_stored(unit_rows(topics)))

    def bags(self, items: pa.Table, item_ids: pa.Array) -> sparse.csr_array:
        """[items, topics]: an item's nearest topics are its words."""
        places = self.places(items, item_ids)
        each = min(TOPICS_AN_ITEM, len(self.topics) // 2)
        nearest = np.argsort(-places @ np.array(self.topics, np.float32).T, kind="stable")[:, :each].ravel()
        first = np.arange(len(places)) * each
        return count_by_code(nearest, first, first + each * places.any(1), len(self.topics))

    def places(self, items: pa.Table, item_ids: pa.Array) -> np.ndarray:
        """[items, axes], the strongest axis first. Zeros for an item without a vector."""
        axes = np.array(self.axes, np.float32)
        places = np.zeros((len(item_ids), axes.shape[1]), np.float32)
        row = positions(item_ids, items["item_id"].combine_chunks())
        known = np.flatnonzero(np.append(items[self.column].is_valid(), False)[row])
        for first in range(0, len(known), ITEMS_AT_ONCE):
            part = known[first : first + ITEMS_AT_ONCE]
            vectors = items[self.column].take(row[part])
            if pc.any(pc.not_equal(pc.list_value_length(vectors), len(axes))).as_py():
                raise InputError(f"The items' {self.column!r} had {len(axes)} numbers a row in training. Give as many.")
            places[part] = unit_rows((pc.list_flatten(vectors).to_numpy().reshape(len(part), -1) - self.mean) @ axes)
        return places


Content = Words | Vectors


def find_content(past: EventLog, items: pa.Table | None) -> list[Content]:
    if items is None:
        return []
    used = past.items.take(np.unique(past.item))
    found = [Words.fit(items, used), *(Vectors.fit(items, name, used) for name in vector_names(items))]
    return [content for content in found if content]


class ItemContent:
    """One kind of content, for the items of a log."""

    def __init__(self, content: Content, items: pa.Table, log: EventLog) -> None:
        self.name = "text" if isinstance(content, Words) else content.column
        self.places = content.places(items, log.items)
        bags = content.bags(items, log.items)
        idf = np.array(content.idf) if isinstance(content, Words) else np.ones(bags.shape[1])
        self.bags = SparseRows.of(tf_idf(bags, idf)[0])

    def of_items(self, rows: Rows) -> Columns:
        return self._axes(self.places[rows.item])

    def of_histories(self, log: EventLog, rows: Rows) -> Columns:
        """What the user's items were about or, if the rows have an item, how like them it is."""
        histories, history = rows.distinct_histories()
        for half_life in HALF_LIVES if rows.item is not None else HALF_LIVES[-1:]:
            had = decayed_rows(log, histories, half_life * DAY)
            had = had._replace(values=np.log1p(had.values))
            tastes = unit_rows(dense_product(had, self.places)[0])[history]
            if rows.item is None:
                yield from self._axes(tastes)
            else:
                yield f"cosine_{half_life}d", (tastes * self.places[rows.item]).sum(1)
                # In words or topics, which the few axes would blur.
                yield f"overlap_{half_life}d", cosines(product(had, self.bags), history, self.bags, rows.item)

    @staticmethod
    def _axes(places: np.ndarray) -> Columns:
        return ((f"axis_{axis}", column) for axis, column in enumerate(places.T[:AXES]))
