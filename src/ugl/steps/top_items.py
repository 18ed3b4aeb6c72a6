"""Fits the ranker of top items on all but the log's last window, and measures it on that."""

from pathlib import Path

import numpy as np

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.schema.time import micros
from ugl.scoring.top_items.quality import measure_lists
from ugl.scoring.top_items.ranker import ItemRanker, horizon_of, with_items


def top_items(data: Dataset, config: Config, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if data.manifest.counts["items"] < 2 or not len(log := with_items(data.population())) or not np.ptp(log.item):
        return
    window = horizon_of(log)
    ranker = ItemRanker.fit(log, data.items, micros(data.manifest.as_of) - window, config.seed)
    ranker.write(out)
    measure_lists(ranker, log, data.items, window).write(out)
