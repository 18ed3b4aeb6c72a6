"""The scorer as others use it: raw events and rows in, probabilities out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.serving import ServingConfig
from ugl.data.attribute_history import as_first_used, updated
from ugl.data.log import EventLog, Rows, positions, times
from ugl.data.resolution import retimed_log, retimed_rows
from ugl.data.shards.shard import compact, decoded
from ugl.data.shards.sharded_log import Events, ShardedLog, with_own_events
from ugl.data.span import default_as_of
from ugl.data.tasks.negatives import log_sampling_rate
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.user_encoder import UserEncoder
from ugl.features.examples import Examples
from ugl.features.extras import joined
from ugl.features.matrix import Features, FeatureSpec
from ugl.features.popularity import Popularity
from ugl.features.population import PopulationState, StoredPopulation, activity_since
from ugl.models.adfm import Adfm
from ugl.schema.errors import InputError
from ugl.schema.time import micros, span
from ugl.scoring.blend import Blend
from ugl.scoring.encoded import Encoded
from ugl.scoring.explanation import kept_behaviours
from ugl.scoring.linear import LINEAR, Linear
from ugl.scoring.members import Member
from ugl.scoring.networks import NeuralMember
from ugl.scoring.reasons import reasons
from ugl.scoring.state import ScorerState
from ugl.scoring.targets import target_of
from ugl.scoring.trees import SHAPES, Forest

ROWS_AT_ONCE = 300_000
EXPLAINED_AT_ONCE = 50_000
# Of the population's events, in a log that is taken for everyone's.
WHOLE_SHARE = 0.75


@dataclass(frozen=True)
class Scorer:
    encoder: UserEncoder
    spec: FeatureSpec
    population: PopulationState | None
    state: ScorerState
    members: dict[str, Member]
    blend: Blend

    @property
    def info(self) -> BundleInfo:
        return self.encoder.info

    def has_everyone(self, log: ShardedLog, serving: ServingConfig | None = None) -> bool:
        """A few users' events would misstate what is popular, and make one row's score depend on another's user."""
        assert self.population
        stored = times(self.population.activity["ts"])
        if retention_days := (serving or self.info.config.serving).retention_days:
            end = micros(default_as_of(log)) if len(log) else 0
            stored = stored[stored >= max(end, self.spec.cutoff) - span(retention_days)]
        given = sum(np.count_nonzero(times(shard["ts"]) < self.spec.cutoff) for shard in log.read("ts"))
        return bool(given * self.spec.population_share >= WHOLE_SHARE * len(stored))

    def score(
        self,
        events: Events,
        rows: pa.Table,
        items: pa.Table | None = None,
        users: pa.Table | None = None,
        serving: ServingConfig | None = None,
        as_tested: bool = False,
    ) -> np.ndarray:
        """Each row's probability or amount, from the events before it. `items` and `users` update stored attributes.

        `as_tested` is for comparing with test scores: among sampled negatives if there are any, and not recalibrated.
        """
        return self.answer(events, rows, items, users, serving, as_tested)["score"].to_numpy()

    def answer(
        self,
        events: Events,
        rows: pa.Table,
        items: pa.Table | None = None,
        users: pa.Table | None = None,
        serving: ServingConfig | None = None,
        as_tested: bool = False,
        explain: bool = False,
    ) -> pa.Table:
        """Each row's `score` and, to `explain` it, its `reasons` and any of ADFM's `kept_behaviours`."""
        log, rows = self._retimed(events, rows)
        adfm = getattr(self.members.get("adfm"), "network", None)
        names = ["reasons", *["kept_behaviours"] * isinstance(adfm, Adfm)] if explain else []
        texts = {name: np.empty(len(rows), object) for name in names}
        encoder, items = self._with_items(items, log, rows)
        users = updated(self.state.users, users, "user_id")
        population = clicks = None
        if self.population and len(rows):
            is_continued = self.state.activity is None or self.has_everyone(log, serving)
            later = activity_since(log, micros(self.state.info.end), self.spec.population_share) if is_continued else []
            popularity = self.popularity if encoder is self.encoder else self._popularity_by(encoder.items)
            population = StoredPopulation(self.population, popularity, self.activity_with(later))
            clicks = self.clicks_with(later)
        logits = np.zeros(len(rows))
        for which, own, part in _parts(log, rows, EXPLAINED_AT_ONCE if explain else ROWS_AT_ONCE):
            features = Features(self.spec, own, encoder.items, population)
            encoded = Encoded(encoder, own, features(own.rows(part), joined(part, items, users)))
            logits[which] = self.logits(encoded)
            if not as_tested:
                clicked = None if clicks is None else (positions(clicks["item_id"], own.items), times(clicks["ts"]))
                logits[which] += self.corrections(encoded.examples.rows, clicked)
            if explain:
                texts["reasons"][which] = reasons(self.spec, *self.contributions(encoded))
            if explain and isinstance(adfm, Adfm):
                texts["kept_behaviours"][which] = kept_behaviours(
                    adfm, encoded.coded, encoded.examples.rows
                ).to_pylist()
        explanation = {name: pa.array(column, pa.string()) for name, column in texts.items()}
        return pa.table({"score": target_of(self.info.task).mean(logits), **explanation})

    def logits(self, encoded: Encoded) -> np.ndarray:
        return self.blend(
            {name: member.logits(encoded) for name, member in self.members.items() if self.blend.weights[name]}
        )

    def corrections(self, rows: Rows, clicks: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
        """For the latest labels' level, or for negatives that were drawn from the `clicks`' items and times."""
        if clicks:
            return log_sampling_rate(*clicks, rows, self.info.config.task.negatives)
        recalibration = self.state.info.recalibration
        return recalibration(rows.ts) if recalibration else np.zeros(len(rows))

    def contributions(self, encoded: Encoded) -> tuple[Examples, np.ndarray]:
        """The rows, and what each of their features adds to the blend's logit."""
        weights = self.blend.weights
        parts = (
            weights[name] * member.contributions(encoded) for name, member in self.members.items() if weights[name]
        )
        return encoded.examples, sum(parts, np.zeros(1))

    def _retimed(self, events: Events, rows: pa.Table) -> tuple[ShardedLog, pa.Table]:
        if self.population is None and "item_id" in rows.column_names:
            rows = rows.drop_columns("item_id")
        if self.population and "item_id" not in rows.column_names:
            raise InputError("This scorer rates (user, item) pairs, and the rows have no `item_id` column.")
        return retimed_log(events, self.info.resolution), retimed_rows(rows, self.info.resolution)

    def _with_items(
        self, given: pa.Table | None, log: ShardedLog, rows: pa.Table
    ) -> tuple[UserEncoder, pa.Table | None]:
        """The encoder with one row an item, and the attributes that rows are joined to."""
        stored = self.encoder.items if self.state.item_history is None else self.state.item_history
        if given is None:
            return self.encoder, stored
        first_used = as_first_used(given, chain(log.read("item_id", "ts"), [rows]))
        encoder = replace(self.encoder, items=updated(self.encoder.items, first_used, "item_id"))
        return encoder, updated(stored, given, "item_id")

    @cached_property
    def popularity(self) -> Popularity:
        return self._popularity_by(self.encoder.items)

    def _popularity_by(self, items: pa.Table | None) -> Popularity:
        assert self.population
        return Popularity(self.population.activity, self.spec.cutoff, self.spec.actions, items)

    def activity_with(self, later: list[pa.Table]) -> list[pa.Table]:
        """Everyone's, from the cutoff on."""
        return later if self.state.activity is None else [compact(self.state.activity), *later]

    def clicks_with(self, later: list[pa.Table]) -> pa.Table | None:
        """Those of a label table have no action, so the log cannot continue them."""
        if (stored := self.state.clicks) is None:
            return None
        is_click = pc.field("action") == stored["action"][0]
        since = (decoded(part.select(stored.column_names)).filter(is_click) for part in later)
        return pa.concat_tables([stored, *since]).sort_by([("ts", "ascending"), ("item_id", "ascending")])

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoder = UserEncoder.load(folder)
        spec = FeatureSpec.read(folder)
        blend = Blend.read(folder)
        members = {name: _load_member(name, encoder, spec, folder) for name in blend.weights}
        population = PopulationState.load(folder) if encoder.info.task and encoder.info.task.has_item else None
        return cls(encoder, spec, population, ScorerState.beside(folder, encoder.info), members, blend)


def _load_member(name: str, encoder: UserEncoder, spec: FeatureSpec, folder: Path) -> Member:
    if name == LINEAR:
        return Linear.load(folder)
    return Forest.load(name, folder) if name in SHAPES else NeuralMember.load(name, encoder, spec, folder)


def _parts(log: ShardedLog, rows: pa.Table, most: int) -> Iterator[tuple[np.ndarray, EventLog, pa.Table]]:
    """Some of the rows, with their places and their users' events."""
    for which, own in with_own_events(log, rows["user_id"]):
        indexed = EventLog.of(own, rows.take(which))
        for part in np.array_split(which, -(-len(which) // most)):
            yield part, indexed, rows.take(part)
