"""Reads the user's files once, and fetches the registered encoder if the run stands on one."""

import logging
import shutil
from pathlib import Path

from ugl.config import ENCODER_SECTIONS, Config
from ugl.data.building import build_dataset
from ugl.data.dataset import Dataset
from ugl.data.sources import Sources
from ugl.encoding.bundle import BundleInfo
from ugl.integrations.mlflow.registry import Registry
from ugl.integrations.validation.page import refusal_reported
from ugl.schema.models import ENCODER, parse_encoder
from ugl.schema.results import EncoderReference

log = logging.getLogger(__name__)


def ingest(sources: Sources, config: Config, out: Path, encoder: str | int | None = None) -> None:
    dataset = Dataset(out)
    registered = _fetch_encoder(encoder, config, dataset.encoder_folder) if encoder else None
    with refusal_reported(out):
        build_dataset(sources, config, dataset, registered)
    for note in dataset.manifest.notes:
        log.info(note)


def _fetch_encoder(choice: str | int, config: Config, folder: Path) -> EncoderReference:
    """`champion` is resolved here and nowhere else, so that all stages use one version."""
    registry = Registry()
    version = registry.version(ENCODER, parse_encoder(choice))
    shutil.copytree(registry.bundle(ENCODER, version.number), folder, dirs_exist_ok=True)
    info = BundleInfo.read(folder)
    log.info(
        "Fitting on encoder version %d (%s), trained up to %s.", version.number, info.candidate, info.cutoff.date()
    )
    given = [name for name in ENCODER_SECTIONS if name in config.model_fields_set]
    if ignored := [name for name in given if getattr(config, name) != getattr(info.config, name)]:
        log.info("It keeps the settings that it was trained with, in place of the config's %s.", ", ".join(ignored))
    return EncoderReference(version=version.number, sha256=version.sha256, cutoff=info.cutoff)
