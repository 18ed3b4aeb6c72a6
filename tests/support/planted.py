"""Small logs with known structure, and the training stages run in this process."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.config.presets import PRESETS
from ugl.schema.results import ModelResult
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, micros
from ugl.steps.adfm import adfm
from ugl.steps.baselines import baselines
from ugl.steps.finetune import finetune
from ugl.steps.ingest import build_dataset
from ugl.steps.pretrain import pretrain
from ugl.steps.scorer import scorer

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
    build_dataset([events], labels, items, users, config, folder / "dataset")
    return folder / "dataset"


def train(folder, config, *tables):
    """Every fitting stage. Each writes to a folder of its name."""
    data = dataset(folder, config, *tables)
    for name in config.candidates:
        pretrain(data, config, name, folder / f"pretrained-{name}")
        finetune(data, config, folder / f"pretrained-{name}", folder / name)
    candidates = [folder / name for name in config.candidates]
    baselines(data, config, folder / "trees")
    adfm(data, config, candidates, folder / "adfm")
    scorer(data, config, [*candidates, folder / "trees", folder / "adfm"], folder / "scorer")
    return ModelResult.read(folder / "scorer")


def scores(folder):
    return pq.read_table(folder / "scores.parquet")["score"].to_numpy()
