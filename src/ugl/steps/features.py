"""Computes each user's named lifecycle features as of the dataset's time. Nothing is served until `publish`."""

from pathlib import Path

import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.lifecycle.profile import profile_table

FEATURES_FILE = "features.parquet"


def features(dataset: Path, config: Config, out: Path) -> None:
    data = Dataset(dataset)
    out.mkdir(parents=True, exist_ok=True)
    pq.write_table(profile_table(data.events, data.manifest.as_of, config.lifecycle), out / FEATURES_FILE)
