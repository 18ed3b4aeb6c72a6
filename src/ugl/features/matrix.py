"""Every tabular input of a scorer, for any rows, from what was fitted before a cutoff."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import AliasChoices, Field

from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, Rows, positions
from ugl.features import affinity
from ugl.features.content import Content, ItemContent, find_content
from ugl.features.counts import Columns, common_actions, target_counts, user_counts
from ugl.features.examples import Examples
from ugl.features.extras import Extra, TableName
from ugl.features.habits import Favourites, find_favourites, pause_counts
from ugl.features.popularity import ITEM_ID
from ugl.features.population import Population
from ugl.features.properties import Property, property_counts, target_property_counts
from ugl.features.timelines import own_events
from ugl.lifecycle.tokens import BLOCK_EVENTS, NEVER, Tokenizer
from ugl.schema.results import Record
from ugl.schema.time import DAY, HOUR

ROWS_AT_ONCE = 50_000
CONTENT_ROWS_AT_ONCE = 10_000


class FeatureSpec(Record):
    file_name = "features.json"

    cutoff: int
    actions: list[str]
    levels: list[str]
    extras: list[Extra]
    favourites: dict[str, list[str]] | None = None
    """None in bundles of formats 1 and 2, which know no habits."""
    properties: list[Property] = Field(default_factory=list)
    content: list[Content] = Field(default_factory=list)
    population_share: float = Field(1, validation_alias=AliasChoices("population_share", "crowd_share"))
    """The share of users whose events count toward popularity and similarity."""

    @classmethod
    def fit(
        cls,
        past: EventLog,
        cutoff: int,
        items: pa.Table | None,
        extras: list[Extra],
        population_share: float = 1,
        properties: Sequence[Property] = (),
    ) -> Self:
        return cls(
            cutoff=cutoff,
            actions=list(common_actions(past)),
            levels=level_names(items),
            extras=extras,
            favourites=find_favourites(past, items),
            properties=list(properties),
            content=find_content(past, items),
            population_share=population_share,
        )

    def text_of(self, table: TableName) -> list[str]:
        return [extra.name for extra in self.extras if extra.table == table and extra.values]

    def schema_of(self, table: TableName) -> pa.Schema:
        used = [extra for extra in self.extras if extra.table == table]
        return pa.schema({extra.name: pa.float64() if extra.values is None else pa.string() for extra in used})

    @property
    def category_names(self) -> list[str]:
        return [f"{extra.table}/{extra.name}" for extra in self.extras if extra.values is not None]

    @property
    def category_sizes(self) -> list[int]:
        return [len(extra.values) + 1 for extra in self.extras if extra.values is not None]


# Some of the rows, and named columns for them.
Block = tuple[np.ndarray | slice, Iterable[tuple[str, np.ndarray]]]


def _assembled(rows: int, groups: dict[str, Iterator[Block]]) -> tuple[list[str], np.ndarray]:
    """Filled in place, so that only one block at a time exists beside the matrix."""
    heads = {prefix: (which, list(columns)) for prefix, blocks in groups.items() for which, columns in [next(blocks)]}
    names = [prefix + name for prefix, (_, columns) in heads.items() for name, _ in columns]
    numbers = np.empty((rows, len(names)), np.float32)
    first = 0
    for prefix, blocks in groups.items():
        for which, columns in chain([heads.pop(prefix)], blocks):
            block = np.array([column for _, column in columns], np.float32)
            numbers[which, first : first + len(block)] = block.T
        first += len(block)
    return names, numbers


def _in_parts(columns: Callable[[Rows], Columns], rows: Rows) -> Iterator[Block]:
    """By user, so that rows which share a history fall together."""
    if len(rows) <= CONTENT_ROWS_AT_ONCE:
        return iter([(slice(None), columns(rows))])
    order = np.argsort(rows.user, kind="stable")
    return ((part, columns(rows[part])) for part in np.array_split(order, -(-len(rows) // CONTENT_ROWS_AT_ONCE)))


class Features:
    """`log` holds the events of the rows' own users, and `population` what is known of everyone's."""

    def __init__(self, spec: FeatureSpec, log: EventLog, items: pa.Table | None, population: Population | None) -> None:
        self.spec = spec
        self.log = log
        self.population = population
        self.actions = dict(zip(spec.actions, positions(pa.array(spec.actions), log.actions), strict=True))
        self.targets = {"item": np.arange(len(log.items))}
        self.targets |= {f"by {name}": Level.of(items, name, log.items).of_item for name in spec.levels}
        self.favourites = Favourites(spec.favourites or {}, items, log)
        self.content = [ItemContent(content, items, log) for content in spec.content]

    def on(self, log: EventLog, population: Population | None) -> Features:
        """For other events under the same names, without looking the names up again."""
        other = copy.copy(self)
        other.log = log
        other.population = population
        return other

    def __call__(self, rows: Rows, tables: dict[TableName, pa.Table]) -> Examples:
        spec = self.spec
        groups = {"": self._counts(rows)}
        if rows.item is not None and (population := self.population):
            groups |= self._popularity(population, rows)
            groups["affinity/"] = self._affinity(population, rows)
            clock = [("hour", rows.ts % DAY // HOUR), ("weekday", (rows.ts // DAY + 3) % 7)]
            groups["time/"] = iter([(slice(None), clock)])
        for content in self.content if len(rows) else ():
            groups[f"taste/{content.name}/"] = _in_parts(partial(content.of_histories, self.log), rows)
            if rows.item is not None:
                groups[f"content/{content.name}/"] = _in_parts(content.of_items, rows)
        for table in dict.fromkeys(extra.table for extra in spec.extras if extra.values is None):
            columns = [(e.name, e.read(tables)) for e in spec.extras if e.values is None and e.table == table]
            groups[f"{table}/"] = iter([(slice(None), columns)])
        categories = np.array([e.read(tables) for e in spec.extras if e.values is not None], np.int32)
        return Examples(rows, *_assembled(len(rows), groups), categories.reshape(len(spec.category_sizes), len(rows)).T)

    def popularity(self, rows: Rows) -> tuple[list[str], np.ndarray]:
        assert self.population
        return _assembled(len(rows), self._popularity(self.population, rows))

    def _popularity(self, population: Population, rows: Rows) -> dict[str, Iterator[Block]]:
        return {
            f"all/{title}/": population.counts(level, self.log, rows)
            for title, level in zip(self.targets, [ITEM_ID, *self.spec.levels], strict=True)
        }

    def _counts(self, rows: Rows) -> Iterator[Block]:
        """Block by block, a few at a time, on all cores."""
        if len(self.log) <= BLOCK_EVENTS and len(rows) <= ROWS_AT_ONCE:
            yield slice(None), self._own_counts(self.log, rows)
            return
        order = np.argsort(rows.user, kind="stable")
        first = 0
        jobs = []
        users = rows.user[order]
        for block in self.log.blocks(BLOCK_EVENTS):
            own = order[slice(*users.searchsorted([first, first + len(block.users)]))]
            for start in range(0, len(own), ROWS_AT_ONCE):
                which = own[start : start + ROWS_AT_ONCE]
                jobs.append((which, block, replace(rows[which], user=rows.user[which] - first)))
            first += len(block.users)
        with ThreadPoolExecutor(cores := pa.cpu_count()) as pool:
            for start in range(0, len(jobs), 4 * cores):
                yield from pool.map(lambda job: (job[0], self._own_counts(*job[1:])), jobs[start : start + 4 * cores])

    def _own_counts(self, log: EventLog, rows: Rows) -> list[tuple[str, np.ndarray]]:
        histories, history = rows.distinct_histories()
        events = own_events(log, histories)
        properties = self.spec.properties
        of_user = chain(user_counts(log, events, self.actions), property_counts(log, events, properties))
        if self.spec.favourites is not None:
            of_user = chain(of_user, pause_counts(events), self.favourites.shares(log, events))
        names, values = zip(*of_user, strict=True)
        columns = [*zip((f"user/{name}" for name in names), np.array(values, np.float32)[:, history], strict=True)]
        if rows.item is None:
            return columns
        own = chain(target_counts(log, rows, self.targets, self.actions), target_property_counts(log, rows, properties))
        return columns + [(f"own/{name}", column.astype(np.float32)) for name, column in own]

    def _affinity(self, population: Population, rows: Rows) -> Iterator[Block]:
        by_item = Tokenizer.merging(self.log, self.log.item, NEVER)
        for which, compare in population.affinities(self.log, rows.ts):
            values = np.full((len(which), len(affinity.NAMES)), np.nan, np.float32)
            for first in range(0, len(which), ROWS_AT_ONCE) if compare else ():
                assert compare
                values[first : first + ROWS_AT_ONCE] = compare(by_item, rows[which[first : first + ROWS_AT_ONCE]])
            yield which, zip(affinity.NAMES, values.T, strict=True)
