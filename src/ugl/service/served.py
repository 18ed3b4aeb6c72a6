"""One version on one edition, which answers requests. It never changes, so no answer mixes two of either."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.reading.columns import snake_case
from ugl.encoding.bundle import BundleInfo
from ugl.integrations.editions import Editions, StoreDownError, model_key
from ugl.integrations.mlflow.registry import Registry, Version
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER, Model
from ugl.schema.time import micros, span
from ugl.scoring.online.edition import Edition
from ugl.scoring.online.lists import OnlineLists
from ugl.scoring.online.request_log import FreshEvent
from ugl.scoring.online.scores import OnlineScorer, Question
from ugl.scoring.scorer import Scorer
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.ranker import ItemRanker
from ugl.service.protocol import PredictRequest, TopItemsRequest, check_properties, fresh_events, row_times

# By whether the user is known, and then the item.
STATUSES = (("unknown_user_and_item", "unknown_user"), ("unknown_item", "ok"))


@dataclass
class Served:
    model: Model
    version: Version
    info: BundleInfo
    edition: Edition
    editions: Editions

    @cached_property
    def zone(self) -> str | None:
        return self.info.config.input.of_rows().timezone

    @cached_property
    def stamp(self) -> dict[str, Any]:
        as_of = self.edition.as_of.isoformat().replace("+00:00", "Z")
        return {"model_name": self.model.task or ENCODER.name, "model_version": self.version.number, "as_of": as_of}

    def _blob(self, name: str) -> bytes:
        if (content := self.editions.blob(self.edition.name, name)) is None:
            raise StoreDownError("The store no longer has the items' state. Publish it again with `ugl refresh`.")
        return content


class ServedScorer(Served):
    def __init__(
        self, registry: Registry, model: Model, version: Version, edition: Edition, editions: Editions
    ) -> None:
        scorer = Scorer.load(registry.bundle(model, version.number))
        super().__init__(model, version, scorer.info, edition, editions)
        # The store has each user's attributes.
        scorer = replace(scorer, state=replace(scorer.state, users=None, first_seen=None))
        key = model_key(model, version)
        later = None
        if scorer.population:
            later = pq.ParquetFile(
                pa.BufferReader(self._blob(f"activity {key}")), read_dictionary=["item_id", "action"]
            ).read()
        self.has_item = scorer.population is not None
        self.context = [name for name in scorer.spec.schema_of("labels").names if name != "item_id"]
        self.properties = [*scorer.spec.properties, *scorer.encoder.vocabulary.properties]
        self.score = OnlineScorer(scorer, edition, edition.models[key], later)
        self._warm_up()

    def _warm_up(self) -> None:
        """Kernels load at their first call, which must not be a caller's."""
        edition = self.edition
        now = micros(edition.as_of)
        fresh = [FreshEvent("u", now, edition.actions[0], item, edition.sources[0], {}) for item in edition.items[:3]]
        for events, rows in ((fresh, 3), ([], 3), ([], 1)):
            items = edition.items[:1] * rows * self.has_item
            context = {name: [None] * rows for name in self.context}
            self.score(Question(["u"] * rows, np.full(rows, now + span(32)), items, context, events), {"u": None})

    def __call__(self, request: PredictRequest) -> dict[str, Any]:
        instances = request.instances
        if self.has_item and (lacking := [place for place, each in enumerate(instances) if each.item_id is None]):
            raise InputError(f"instances.{lacking[0]} has no `item_id`, and this task scores (user, item) pairs.")
        question = Question(
            [str(each.user_id) for each in instances],
            row_times(instances, self.edition, self.zone),
            [str(each.item_id) for each in instances] if self.has_item else [],
            {
                name: [_cell(each.model_extra or {}, name, place) for place, each in enumerate(instances)]
                for name in self.context
            },
            fresh_events(request.events, self.edition, self.zone),
        )
        check_properties(question.fresh, self.properties)
        users = list(dict.fromkeys([*question.users, *(event.user for event in question.fresh)]))
        answer = self.score(question, self.editions.records(self.edition.name, users))
        is_stale = question.ts > micros(self.edition.as_of) + span(self.info.config.serving.stale_after_days)
        predictions = [
            {"score": score, "status": "stale" if user and item and stale else STATUSES[user][item]}
            for score, user, item, stale in zip(*(column.tolist() for column in (*answer, is_stale)), strict=True)
        ]
        return {"predictions": predictions, **self.stamp}


class ServedLists(Served):
    def __init__(
        self, registry: Registry, model: Model, version: Version, edition: Edition, editions: Editions
    ) -> None:
        super().__init__(model, version, BundleInfo.read(registry.bundle(model, version.number)), edition, editions)
        key = model_key(model, version)
        self.lists = None
        if ranker := editions.blob(edition.name, f"ranker {key}"):
            catalogue = Catalogue.from_bytes(self._blob(self._blob(f"catalogue of {key}").decode()))
            self.lists = OnlineLists(ItemRanker.model_validate_json(ranker), catalogue, edition, self.info.resolution)
            fresh = FreshEvent("u", micros(edition.as_of), edition.actions[0], edition.items[0], edition.sources[0], {})
            for events in ([fresh], []):
                self.lists("u", None, events, 1, False)

    def __call__(self, request: TopItemsRequest) -> dict[str, Any]:
        if not self.lists:
            raise InputError("The log has no items to recommend.")
        user = str(request.user_id)
        fresh = fresh_events(request.events, self.edition, self.zone)
        record = self.editions.records(self.edition.name, [user])[user]
        found, is_known = self.lists(user, record, fresh, request.top, request.new)
        items = [{"rank": rank, "item_id": item, "score": score} for rank, (item, score) in enumerate(found, 1)]
        return {"items": items, "status": STATUSES[is_known][True], **self.stamp}


def _cell(given: dict[str, Any], name: str, place: int) -> Any:
    if name in given:
        return given[name]
    for other, value in given.items():
        if snake_case(other) == snake_case(name):
            return value
    raise InputError(
        f"instances.{place} has no {name!r}, which the model was trained with. Give null if it is unknown."
    )
