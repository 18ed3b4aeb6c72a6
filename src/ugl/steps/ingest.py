"""Reads the user's files once, and fetches the registered encoder if the run stands on one."""

import logging
import shutil
from pathlib import Path

from ugl.config import ENCODER_SECTIONS, Config
from ugl.data.building import Served, build_dataset
from ugl.data.dataset import Dataset
from ugl.data.sources import Sources
from ugl.encoding.bundle import BundleInfo
from ugl.evaluation.continuity import missing_from
from ugl.integrations.mlflow.registry import Registry
from ugl.integrations.served import champion_info, erased_users, known_log
from ugl.integrations.validation.page import refusal_reported
from ugl.schema.models import ENCODER, Model, parse_encoder
from ugl.schema.results import EncoderReference

log = logging.getLogger(__name__)


def ingest(sources: Sources, config: Config, out: Path, encoder: str | int | None = None) -> None:
    dataset = Dataset(out)
    registered = _fetch_encoder(encoder, config, dataset.encoder_folder) if encoder else None
    registry = Registry()
    models = (ENCODER, *map(Model, sources.labels))
    champions = {model: info for model in models if (info := champion_info(registry, model))}
    served = Served(
        {model.task: info.task for model, info in champions.items() if model.task and info.task},
        [name for each in (*champions.values(), registered) if each for name in each.properties],
    )
    config = config.model_copy(update={"input": config.input.without_users(erased_users())})
    with refusal_reported(out, sources.names):
        build_dataset(sources, config, dataset, registered, served)
    for note in dataset.manifest.notes:
        log.info(note)
    if missing := _missing(dataset, config, registry, champions.get(ENCODER)):
        log.warning("Nothing will be promoted: %s", missing)
        dataset.manifest.model_copy(update={"missing": missing}).write(out)


def _missing(dataset: Dataset, config: Config, registry: Registry, champion: BundleInfo | None) -> str | None:
    if not (known := known_log(registry)):
        return None
    if champion and champion.simulated and not dataset.task.definition.simulated:
        return None
    return missing_from(dataset.log, dataset.manifest.as_of, known, config.serving)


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
    return EncoderReference(
        version=version.number, sha256=version.sha256, cutoff=info.cutoff, properties=info.properties
    )
