"""Small logs with known structure, and the training stages run in this process."""

from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.config.presets import PRESETS
from ugl.data.building import build_dataset
from ugl.data.dataset import Dataset
from ugl.data.sources import Sources
from ugl.pipelines.in_process import FITTING, run_in_process
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, micros
from ugl.scoring.members import Fitted
from ugl.scoring.scorer import Scorer
from ugl.steps.scorer import BUNDLE

START = micros(datetime(2026, 1, 1, tzinfo=UTC))


def at(days):
    return START + np.round(np.asarray(days) * DAY).astype(np.int64)


def table(user, days, **columns):
    """Scalars are repeated, and IDs become text."""
    user, days, *values = np.broadcast_arrays(user, days, *columns.values())
    columns = {"user_id": user, **dict(zip(columns, values, strict=True))}
    text = {name: v.astype(str) if name.endswith("_id") else v for name, v in columns.items()}
    return pa.table({**{name: v.ravel() for name, v in text.items()}, "ts": pa.array(at(days).ravel(), TIME)})


def events(user, days, action="play", item="game"):
    return table(user, days, action=action, item_id=item, source="")


def random_events(seed, size=400, users=6, days=60):
    """Times fall on half days, so that ties and gaps of exactly a threshold are common."""
    rng = np.random.default_rng(seed)
    draw = [rng.choice(names, size) for names in (["a", "B", "é"], ["007", "7", "x", "Z", "日"])]
    return events(rng.zipf(1.5, size) % users, rng.integers(2 * days, size=size) / 2, *draw)


def smoke(**changes):
    return Config(**PRESETS["smoke"] | changes)


def dataset(folder, config, events, labels=None, items=None, users=None):
    data = Dataset(folder / "dataset")
    build_dataset(Sources.of([events], labels, items, users, config), config, data)
    return data


class Stages:
    """The training DAG, run in this process; by default as far as the scorer."""

    def __init__(self, folder, config, *tables, only=FITTING, **options):
        folder.mkdir(parents=True, exist_ok=True)
        files = {}
        for name, rows in zip(("events", "labels", "items", "users"), tables, strict=False):
            if rows is not None:
                pq.write_table(rows, files.setdefault(name, folder / f"{name}.parquet"))
        self.config = config
        self.outputs = run_in_process(folder, config, files, only, **options)
        self.data = Dataset(self.outputs / "ingest/dataset")
        self.examples = self.outputs / "examples/matrix"
        self.chosen = self.outputs / "choose/encoders"
        self.networks = self.outputs / "finetune/models"
        self.blended = self.outputs / "scorer/blended"
        self.bundle = self.blended / BUNDLE

    @property
    def result(self):
        return Fitted(self.blended / "scorer").result

    @property
    def scores(self):
        return Fitted(self.blended / "scorer").scores

    @cached_property
    def scorer(self):
        return Scorer.load(self.bundle)
