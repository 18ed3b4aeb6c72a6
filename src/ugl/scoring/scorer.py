"""The scorer as others use it: raw events and rows in, probabilities out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from ugl.data.catalog import updated
from ugl.data.log import EventLog
from ugl.data.shards.sharded_log import Events, ShardedLog, with_own_events
from ugl.data.stored import load_table
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.user_encoder import UserEncoder
from ugl.features.extras import joined
from ugl.features.matrix import Features, FeatureSpec
from ugl.features.popularity import Popularity
from ugl.features.population import PopulationState, StoredPopulation
from ugl.models.adfm import Adfm
from ugl.schema.errors import InputError
from ugl.scoring.blend import Blend
from ugl.scoring.encoded import Encoded
from ugl.scoring.explanation import kept_behaviours
from ugl.scoring.members import Member, probability
from ugl.scoring.networks import NeuralMember
from ugl.scoring.trees import SHAPES, Forest

ROWS_AT_ONCE = 300_000


@dataclass(frozen=True)
class Scorer:
    encoder: UserEncoder
    spec: FeatureSpec
    state: PopulationState | None
    users: pa.Table | None
    members: dict[str, Member]
    blend: Blend

    @property
    def info(self) -> BundleInfo:
        return self.encoder.info

    @cached_property
    def _popularity(self) -> Popularity:
        return self._popularity_by(self.encoder.items)

    def _popularity_by(self, items: pa.Table | None) -> Popularity:
        assert self.state
        return Popularity(self.state.activity, self.spec.cutoff, self.spec.actions, items)

    def _parts(self, events: Events, rows: pa.Table) -> Iterator[tuple[np.ndarray, EventLog, pa.Table]]:
        """Some of the rows, with their places and their users' events."""
        if self.state is None and "item_id" in rows.column_names:
            rows = rows.drop_columns("item_id")
        if self.state and "item_id" not in rows.column_names:
            raise InputError("This scorer rates (user, item) pairs, and the rows have no `item_id` column.")
        for which, own in with_own_events(ShardedLog.of(events), rows["user_id"]):
            log = EventLog.of(own, rows.take(which))
            for part in np.array_split(which, -(-len(which) // ROWS_AT_ONCE)):
                yield part, log, rows.take(part)

    def score(
        self, events: Events, rows: pa.Table, items: pa.Table | None = None, users: pa.Table | None = None
    ) -> np.ndarray:
        """Each row's probability, from the events before its own time. `items` and `users` update stored attributes."""
        scores = np.empty(len(rows))
        population = None
        encoder = replace(self.encoder, items=updated(self.encoder.items, items, "item_id"))
        users = updated(self.users, users, "user_id")
        if self.state and len(rows):
            popularity = self._popularity if items is None else self._popularity_by(encoder.items)
            population = StoredPopulation(self.state, popularity, ShardedLog.of(events), self.spec.population_share)
        for which, log, part in self._parts(events, rows):
            features = Features(self.spec, log, encoder.items, population)
            encoded = Encoded(encoder, log, features(log.rows(part), joined(part, encoder.items, users)))
            logits = {name: member.logits(encoded) for name, member in self.members.items()}
            scores[which] = probability(self.blend(logits))
        return scores

    def explain(self, events: Events, rows: pa.Table) -> pa.Array:
        """Per row, the behaviours that ADFM kept."""
        adfm = getattr(self.members.get("adfm"), "network", None)
        if not isinstance(adfm, Adfm):
            raise InputError("Only ADFM can explain a row, and this scorer has none. It needs labels with an item.")
        texts = np.empty(len(rows), object)
        for which, log, part in self._parts(events, rows):
            texts[which] = kept_behaviours(adfm, self.encoder.coded(log), log.rows(part)).to_pylist()
        return pa.array(texts, pa.string())

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoder = UserEncoder.load(folder)
        spec = FeatureSpec.read(folder)
        blend = Blend.read(folder)
        members: dict[str, Member] = {
            name: Forest.load(name, folder) if name in SHAPES else NeuralMember.load(name, encoder, spec, folder)
            for name in blend.weights
        }
        state = PopulationState.load(folder) if encoder.info.task and encoder.info.task.has_item else None
        return cls(encoder, spec, state, load_table(folder / "users.parquet"), members, blend)
