"""Which names have an embedding, and a log in those terms."""

from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sparse
from pydantic import Field

from ugl.config import Config
from ugl.config.inputs import InputConfig
from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, commonest, positions
from ugl.features.bags import one_hot
from ugl.features.content import Content, find_content
from ugl.features.counts import MAX_ACTIONS
from ugl.features.properties import Property
from ugl.features.property_choice import find_properties
from ugl.features.sparse_rows import SparseRows
from ugl.lifecycle.tokens import KINDS, NEVER, NO_MERGING, Tokenizer
from ugl.schema.results import Record
from ugl.schema.time import span

# One table holds every embedding: these rows, then each field's "unknown" followed by its names.
PADDING, SUMMARY, MASKED, FIRST_KIND = range(4)
FIRST_FIELD = FIRST_KIND + len(KINDS)
MAX_NAMES = 1_000


class Vocabulary(Record):
    file_name = "vocabulary.json"

    actions: list[str]
    sources: list[str]
    items: list[str]
    levels: dict[str, list[str]]
    # Only the history summary reads these two.
    content: list[Content] = Field(default_factory=list)
    properties: list[Property] = Field(default_factory=list)

    @classmethod
    def fit(cls, past: EventLog, items: pa.Table | None, max_items: int) -> Self:
        levels = {name: Level.of(items, name, past.items) for name in level_names(items)}
        return cls(
            actions=commonest(past.actions, past.action, MAX_NAMES),
            sources=commonest(past.sources, past.source, MAX_NAMES),
            items=commonest(past.items, past.item, max_items),
            levels={name: commonest(v.values, v.of_item[past.item], MAX_NAMES) for name, v in levels.items()},
        )

    def for_summary(self, past: EventLog, items: pa.Table | None, config: InputConfig) -> Self:
        properties, _ = find_properties(past, config.properties)
        return self.model_copy(update={"content": find_content(past, items), "properties": properties})

    @property
    def fields(self) -> list[list[str]]:
        return [self.actions, self.sources, self.items, *self.levels.values()]

    @cached_property
    def unknown(self) -> np.ndarray:
        """Each field's "unknown" row, and last the table's size."""
        return np.cumsum([FIRST_FIELD, *(len(names) + 1 for names in self.fields)])

    @property
    def size(self) -> int:
        return int(self.unknown[-1])

    @property
    def unknown_item(self) -> int:
        return int(self.unknown[2])


class CodedLog:
    """A log as the networks read it: the embedding rows of its actions, sources and items."""

    def __init__(self, log: EventLog, vocabulary: Vocabulary, items: pa.Table | None, config: Config) -> None:
        self.log = log
        self.vocabulary = vocabulary
        self.items = items
        self.config = config
        self.levels = [Level(log.items, np.arange(len(log.items)))]
        self.levels += [Level.of(items, name, log.items) for name in vocabulary.levels]
        names = [log.actions, log.sources, *(level.values for level in self.levels)]
        self.action, self.source, *by_level = (
            np.r_[unknown + 1 + positions(values, pa.array(known, pa.string())), unknown]  # code -1 is unknown too
            for values, known, unknown in zip(names, vocabulary.fields, vocabulary.unknown, strict=False)
        )
        # [items, levels]: the item itself, then its category, brand and so on.
        self.item = np.column_stack([rows[level.of_item] for rows, level in zip(by_level, self.levels, strict=True)])
        # An item that is being scored is known by its levels and its counts. Given its own embedding, a network
        # learns what was popular in the training period, and loses up to 0.1 AUC afterwards.
        self.candidate = np.column_stack([np.full(len(self.item), vocabulary.unknown_item), self.item[:, 1:]])

    @cached_property
    def counted_actions(self) -> dict[str, int]:
        """The log's codes of the commonest actions in training; none if there was only one."""
        names = self.vocabulary.actions[:MAX_ACTIONS] if len(self.vocabulary.actions) > 1 else []
        return dict(zip(names, positions(pa.array(names, pa.string()), self.log.actions), strict=True))

    @cached_property
    def item_fields(self) -> list[sparse.csr_array]:
        """[the log's items, known names], for the item itself, each level, and its words and topics."""
        vocabulary = self.vocabulary
        fields = zip(self.item.T, vocabulary.unknown[2:], vocabulary.fields[2:], strict=False)
        named = [one_hot(rows - unknown - 1, len(names)) for rows, unknown, names in fields]
        return [*named, *(content.bags(self.items, self.log.items) for content in vocabulary.content)]

    @cached_property
    def field_rows(self) -> list[SparseRows]:
        return list(map(SparseRows.of, self.item_fields))

    def on(self, log: EventLog) -> Self:
        """For other events under the same names, without looking the names up again."""
        other = object.__new__(type(self))
        shared = vars(self) | {"counted_actions": self.counted_actions, "field_rows": self.field_rows, "log": log}
        vars(other).update(
            {name: value for name, value in shared.items() if name not in ("events", "tokens", "groups")}
        )
        return other

    @cached_property
    def events(self) -> Tokenizer:
        return Tokenizer.merging(self.log, self.log.action, NO_MERGING)

    @cached_property
    def tokens(self) -> Tokenizer:
        style = self.config.encoder.tokens
        lifecycle = self.config.lifecycle
        if style == "lifecycle":
            return Tokenizer.lifecycle(self.log, lifecycle)
        return (
            Tokenizer.merging(self.log, self.log.pair, span(lifecycle.merge_gap_days))
            if style == "runs"
            else self.events
        )

    @cached_property
    def groups(self) -> list[Tokenizer]:
        """Per level, one token for each (action, value) of a history: a run that no gap ends."""
        action = self.log.action.astype(np.int64) * (len(self.log.items) + 1)
        return [Tokenizer.merging(self.log, action + level.of_item[self.log.item], NEVER) for level in self.levels]
