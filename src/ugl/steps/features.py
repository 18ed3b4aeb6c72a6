"""Computes each user's named lifecycle features as of the dataset's time. Nothing is served until `publish`."""

from functools import partial
from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.output import write_tables
from ugl.lifecycle.profile import profile_table

FEATURES_FILE = "features.parquet"


def features(data: Dataset, config: Config, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    profiles = data.log.map(partial(profile_table, as_of=data.manifest.as_of, config=config.lifecycle))
    write_tables(profiles, out / FEATURES_FILE)
