"""A user's habits: the pauses between their events, and which of the commonest items and levels they favour."""

import numpy as np
import pyarrow as pa

from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, commonest, positions
from ugl.features.counts import Columns
from ugl.features.popularity import ITEM_ID
from ugl.features.timelines import Timelines
from ugl.schema.time import DAY, MINUTE

FAVOURITES = 8
SHORT_PAUSES = (1 / 3, 3, 15)  # in minutes


def pause_counts(events: Timelines) -> Columns:
    pauses = events.gaps / MINUTE
    for places in (1, 2, 3):
        yield f"pause_{places}", events.back(pauses, places)
    yield "usual_pause", events.decayed(values=np.log1p(60 * pauses)) / (events.count - 1).clip(1)
    for limit in SHORT_PAUSES:
        yield f"pauses_under_{limit:.2g}", events.decayed(values=(pauses > 0) & (pauses < limit)) / (events.count + 1)


def _level(items: pa.Table | None, name: str, log: EventLog) -> Level:
    return Level(log.items, np.arange(len(log.items))) if name == ITEM_ID else Level.of(items, name, log.items)


def find_favourites(past: EventLog, items: pa.Table | None) -> dict[str, list[str]]:
    """The commonest values of the item and of each level, where there is a choice."""
    levels = {name: _level(items, name, past) for name in (ITEM_ID, *level_names(items))}
    found = {name: commonest(level.values, level.of_item[past.item], FAVOURITES) for name, level in levels.items()}
    return {name: sorted(values) for name, values in found.items() if len(values) > 1}


class Favourites:
    def __init__(self, favourites: dict[str, list[str]], items: pa.Table | None, log: EventLog) -> None:
        self.has_value: dict[str, np.ndarray] = {}  # for each of the log's items
        for name, values in favourites.items():
            level = _level(items, name, log)
            place = np.r_[positions(level.values, pa.array(values)), -1][level.of_item]
            self.has_value |= {f"{name}={value}": place == index for index, value in enumerate(values)}

    def shares(self, log: EventLog, events: Timelines) -> Columns:
        """Of the latest events, and of all."""
        item = log.item[events.event]
        for name, has_value in self.has_value.items():
            is_on = has_value[item]
            for half_life in (0.01, np.inf):
                yield f"{name}/share_{half_life}d", events.mean(is_on, half_life * DAY)
