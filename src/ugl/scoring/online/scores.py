"""A scorer for rows from an edition's time on. All that does not depend on the request is worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.attribute_history import Attributes, is_dated
from ugl.data.log import Rows, positions, times
from ugl.data.resolution import period_start
from ugl.data.sampling import in_sample
from ugl.data.shards.shard import compact
from ugl.data.tasks.negatives import RECENT_CLICKS
from ugl.features.counts import novelty
from ugl.features.extras import Extra, TableName
from ugl.features.matrix import Features
from ugl.features.popularity import ITEM_ID, EventStream, in_time_order
from ugl.features.population import CurrentPopulation
from ugl.schema.errors import InputError
from ugl.schema.time import micros
from ugl.scoring.encoded import Coding, Encoded
from ugl.scoring.online.edition import Edition, UserAttributes
from ugl.scoring.online.request_log import FreshEvent, RequestLog, RequestLogs
from ugl.scoring.scorer import Scorer
from ugl.scoring.targets import target_of


class Question(NamedTuple):
    users: list[str]
    ts: np.ndarray
    items: list[str]
    """Empty for a task about users alone."""
    context: Mapping[str, list[Any]]
    fresh: Sequence[FreshEvent]


class Answer(NamedTuple):
    scores: np.ndarray
    knows_user: np.ndarray
    knows_item: np.ndarray


class OnlineScorer:
    def __init__(self, scorer: Scorer, edition: Edition, attributes: str, later: pa.Table | None) -> None:
        """`later` is everyone's activity since the end of the scorer's log, and `attributes` names its user table."""
        self.scorer = scorer
        self.edition = edition
        self.attributes = attributes
        self.logs = RequestLogs(
            edition,
            self._further_names(),
            [*scorer.spec.properties, *scorer.encoder.vocabulary.properties],
            scorer.info.resolution,
        )
        self.empty = self.logs({}).log
        self.features = Features(scorer.spec, self.empty, scorer.encoder.items, None)
        self.coding: Coding | None = None
        self.item_attributes = None
        if scorer.population:
            self._tally([] if later is None else [later])
            used = scorer.spec.schema_of("items").names
            if used and (items := scorer.state.item_history or scorer.encoder.items):
                keys = ["item_id", "ts"] if is_dated(items) else ["item_id"]
                self.item_attributes = Attributes(items.select([*keys, *used]), "item_id", self.empty.items)

    def _further_names(self) -> dict[str, list[str]]:
        scorer = self.scorer
        vocabulary = scorer.encoder.vocabulary
        rules = scorer.info.config.lifecycle.lost_after
        kinds = scorer.info.resolution.coarser if scorer.info.resolution else []
        population = scorer.population
        tables = [
            scorer.encoder.items,
            scorer.state.item_history,
            scorer.state.activity,
            scorer.state.clicks,
            population and population.activity,
        ]
        listed = [name for table in tables if table for name in table["item_id"].unique().to_pylist()]
        favourites = (scorer.spec.favourites or {}).get(ITEM_ID, [])
        return {
            "action": [
                *vocabulary.actions,
                *scorer.spec.actions,
                *(rule.action for rule in rules),
                *(kind.action for kind in kinds),
            ],
            "item": [*vocabulary.items, *listed, *favourites, *(rule.item_id for rule in rules if rule.item_id)],
            "source": [*vocabulary.sources, *(kind.source for kind in kinds)],
        }

    def _tally(self, later: list[pa.Table]) -> None:
        """A row may go back to the start of its period, so the events from there on wait for each request."""
        scorer = self.scorer
        assert scorer.population
        log = self.empty
        start = int(self._retimed(np.array(micros(self.edition.as_of))))
        activity = in_time_order([compact(scorer.population.activity[:0]), *scorer.activity_with(later)])
        settled = int(times(activity["ts"]).searchsorted(start))
        before = scorer.popularity.after(activity[:settled])
        tallies = {
            level: scorer.popularity.running(level, before, log.items) for level in (ITEM_ID, *scorer.spec.levels)
        }
        waiting = scorer.popularity.after(activity[settled:])
        waiting = waiting._replace(item=positions(waiting.items, log.items)[waiting.item])
        self.population = CurrentPopulation(tallies, scorer.population.similar_items.affinity(log), waiting)
        self.counted_action = positions(log.actions, pa.array(scorer.spec.actions, pa.string()))
        self.clicks = None
        if clicks := scorer.clicks_with(later):
            clicks = clicks[max(int(times(clicks["ts"]).searchsorted(start)) - RECENT_CLICKS, 0) :]
            self.click_action = pc.index(log.actions, clicks["action"][0].as_py() or "\0").as_py()
            self.clicks = positions(clicks["item_id"], log.items), times(clicks["ts"])

    def __call__(self, question: Question, records: Mapping[str, bytes | None]) -> Answer:
        """`records` are those of all users in the question."""
        scorer = self.scorer
        stored = {user: self.edition.read(record) for user, record in records.items()}
        found = self.logs({user: events for user, (events, _) in stored.items()}, question.fresh, question.items)
        log = found.log
        place = {user: at for at, user in enumerate(stored)}
        user = np.array([place[each] for each in question.users], np.int32)
        rows = Rows(user, self._retimed(question.ts), found.item if scorer.population else None)
        population, clicks = self._with_fresh(found) if scorer.population else (None, None)
        tables = self._tables(question, rows, {user: own for user, (_, own) in stored.items()})
        examples = self.features.on(log, population)(rows, tables)
        self.coding = self.coding or Coding(scorer.encoder.coded(self.empty), examples.names)
        logits = scorer.logits(Encoded(scorer.encoder, log, examples, self.coding)) + scorer.corrections(rows, clicks)
        knows_item = found.item < len(self.logs.names["item"].code) if scorer.population else np.ones(len(rows), bool)
        return Answer(target_of(scorer.info.task).mean(logits), log.offsets[user + 1] > log.offsets[user], knows_item)

    def _retimed(self, ts: np.ndarray) -> np.ndarray:
        resolution = self.scorer.info.resolution
        return period_start(ts, resolution.grid) if resolution else ts

    def _with_fresh(self, found: RequestLog) -> tuple[CurrentPopulation, tuple[np.ndarray, np.ndarray] | None]:
        """The request's events count toward what is popular, as they would in the log."""
        log = found.log
        ts, item, kind, action = (getattr(self.population.later, name) for name in ("ts", "item", "novelty", "action"))
        clicks = self.clicks
        if len(fresh := np.flatnonzero(found.is_fresh)):
            fresh = fresh[in_sample(log.users, self.scorer.spec.population_share)[log.user[fresh]]]
            more = log.ts[fresh], log.item[fresh], novelty(log)[fresh], self.counted_action[log.action[fresh]]
            ts, item, kind, action = _merged((ts, item, kind, action), more)
            if clicks:
                clicked = fresh[log.action[fresh] == self.click_action]
                when, what = _merged(clicks[::-1], (log.ts[clicked], log.item[clicked]))
                clicks = what, when
        clock = self.population.tallies[ITEM_ID].clock + ts.searchsorted(ts)
        return replace(self.population, later=EventStream(log.items, ts, clock, item, kind, action)), clicks

    def _tables(
        self, question: Question, rows: Rows, attributes: dict[str, UserAttributes]
    ) -> dict[TableName, pa.Table]:
        spec = self.scorer.spec
        given = {"item_id": question.items, **question.context}
        columns = {each.name: _column(each, given[each.name]) for each in spec.extras if each.table == "labels"}
        tables: dict[TableName, pa.Table] = {"labels": pa.table(columns)} if columns else {}
        if self.item_attributes and rows.item is not None:
            tables["items"] = self.item_attributes.at(rows.item, rows.ts)
        if schema := spec.schema_of("users"):
            own = [
                _as_of(attributes[user].get(self.attributes, []), ts)
                for user, ts in zip(question.users, rows.ts.tolist(), strict=True)
            ]
            tables["users"] = pa.Table.from_pylist(own, schema)
        return tables


def _merged(columns: tuple[np.ndarray, ...], more: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """In the order of the first column."""
    joined = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return [column[order] for column in joined]


def _as_of(rows: list[dict[str, Any]], ts: int) -> dict[str, Any]:
    return next((row for row in reversed(rows) if row.get("ts", ts) <= ts), {})


def _column(extra: Extra, values: list[Any]) -> pa.Array:
    if extra.values is not None:
        return pa.array(
            [
                None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
                for value in values
            ],
            pa.string(),
        )
    try:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    except ValueError, OverflowError:
        raise InputError(f"The column {extra.name!r} held numbers in training. Give a number, or null.") from None
