"""A user's top items, as of an edition's time or of their last fresh event."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ugl.schema.resolution import Resolution
from ugl.schema.tables import ONLY_ITEM
from ugl.schema.time import micros
from ugl.scoring.online.edition import Edition
from ugl.scoring.online.request_log import FreshEvent, RequestLogs
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.ranker import ItemRanker


class OnlineLists:
    def __init__(
        self, ranker: ItemRanker, catalogue: Catalogue, edition: Edition, resolution: Resolution | None
    ) -> None:
        self.ranker = ranker
        self.catalogue = catalogue
        self.edition = edition
        kinds = resolution.coarser if resolution else []
        further = {"action": [kind.action for kind in kinds], "source": [kind.source for kind in kinds]}
        self.logs = RequestLogs(edition, further, [], resolution, micros(edition.as_of))
        self.none = self.logs.names["item"].code.get(ONLY_ITEM, -1)

    def __call__(
        self, user: str, record: bytes | None, fresh: Sequence[FreshEvent], top: int, only_new: bool
    ) -> tuple[list[tuple[str, float]], bool]:
        """Items with their scores, the best first; and whether the user has any event."""
        items = self.edition.items
        log = self.logs({user: self.edition.read(record)[0]}, [event for event in fresh if event.user == user]).log
        listed = log.where((log.item < len(items)) & (log.item != self.none))
        listed = replace(listed, items=log.items[: len(items)])
        catalogue = replace(self.catalogue, now=max(self.catalogue.now, int(log.ts.max(initial=0)) + 1))
        (found,) = self.ranker.lists(catalogue, listed, np.zeros(1, np.int32), top, only_new)
        return [
            (items[code], score) for code, score in zip(found.item.tolist(), found.score.tolist(), strict=True)
        ], bool(len(log))
