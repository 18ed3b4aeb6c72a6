"""Top items for the users of a log of any size."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

import numpy as np
import pyarrow as pa

from ugl.config import Config
from ugl.data.log import EventLog, positions
from ugl.data.sampling import sampled
from ugl.data.shards.shard import compact
from ugl.data.shards.sharded_log import ShardedLog, with_own_events
from ugl.schema.errors import InputError
from ugl.schema.tables import ONLY_ITEM
from ugl.schema.time import micros
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.ranker import ItemRanker, with_items

COLUMNS = pa.schema({"user_id": pa.string(), "rank": pa.int64(), "item_id": pa.string(), "score": pa.float64()})


def population_of(log: ShardedLog, names: pa.Table, config: Config) -> EventLog:
    """The events with an item, of as many users as the budget allows, coded among all the `names`."""
    share = config.sample.max_events / len(log)
    return with_items(EventLog.of(pa.concat_tables(compact(sampled(shard, share)) for shard in log), names))


def recommendations(
    ranker: ItemRanker | None,
    log: ShardedLog,
    items: pa.Table | None,
    users: pa.Array,
    as_of: datetime,
    top: int,
    only_new: bool,
    config: Config,
) -> pa.Table:
    """Without a `ranker`, or with one that has seen what came after `as_of`, one is fitted on this log."""
    now = micros(as_of)
    names = pa.table({"item_id": pa.array(log.names("item_id"), pa.string())})
    if not set(names["item_id"][:2].to_pylist()) - {ONLY_ITEM}:
        raise InputError("The log has no items to recommend. If it has an item column, map it in input.columns.")
    population = population_of(log, names, config)
    if ranker is None or ranker.cutoff > now:
        ranker = ItemRanker.fit(population, items, now, config.seed)
    catalogue = Catalogue.of(population, items, now, ranker.horizon)
    del population

    def of_shard(which: np.ndarray, events: pa.Table) -> Iterator[pa.Table]:
        asked = users.take(which)
        own = with_items(EventLog.of(events, {"user_id": pa.chunked_array([asked]), "item_id": names["item_id"]}))
        for part in ranker.lists(catalogue, own, positions(asked, own.users), top, only_new):
            yield pa.table([asked.take(part.row), part.rank, own.items.take(part.item), part.score], schema=COLUMNS)

    parts = chain.from_iterable(of_shard(*each) for each in with_own_events(log, pa.chunked_array([users])))
    return pa.concat_tables([COLUMNS.empty_table(), *parts])
