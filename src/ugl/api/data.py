"""validate, tokens, simulate and download. Each imports its own stack, so that `tokens` starts quickly."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING

import pyarrow as pa

from ugl.config.loading import ConfigSource, load_config
from ugl.data.erased import erased_in_home
from ugl.data.reading.reader import each_source
from ugl.data.shards.shard import decoded
from ugl.data.tables import TableSource, default_as_of, open_log, parse_time
from ugl.runtime.home import create_home
from ugl.schema.errors import InputError
from ugl.schema.validation import Validation

if TYPE_CHECKING:
    from ugl.data.examples.simulate import Simulation

log = logging.getLogger(__name__)


def validate(
    events: TableSource | None = None,
    labels: TableSource | None = None,
    items: TableSource | None = None,
    users: TableSource | None = None,
    *,
    config: ConfigSource = None,
    out: str | Path | None = None,
) -> Validation:
    """Check tables as `run` would, without training. Raises InputError if they fail.

    The report and the rows set aside go to `out`, by default a new folder under UGL_HOME.
    """
    from ugl.data.building import build_dataset
    from ugl.data.dataset import SET_ASIDE, Dataset
    from ugl.data.sources import Sources
    from ugl.integrations.validation.page import PAGE, refusal_reported

    settings = load_config(config)
    settings = settings.model_copy(update={"input": settings.input.without_users(erased_in_home())})
    logs = each_source(events)
    if not logs and not settings.input.events:
        raise InputError("There is nothing to validate. Give the log with --events, or as input.events in the config.")
    sources = Sources.of(logs, labels, items, users, settings)
    for earlier in (PAGE, Validation.file_name, SET_ASIDE) if out else ():
        Path(out or "", earlier).unlink(missing_ok=True)
    sources.check(settings)
    folder = Path(out) if out else _new_report_folder()
    with TemporaryDirectory(prefix="ugl-validate-") as dataset:
        with refusal_reported(folder, sources.names):
            build_dataset(sources, settings, Dataset(dataset))
        from ugl.steps.validate import validate as validate_dataset

        validate_dataset(Dataset(dataset), settings, folder)
    log.info("Report: %s", folder / PAGE)
    return Validation.read(folder)


def tokens(events: TableSource, as_of: str | datetime | None = None, *, config: ConfigSource = None) -> pa.Table:
    """Every user's action, lost and silence tokens, from the events before `as_of` (by default, the whole log)."""
    return pa.concat_tables(map(decoded, encoded_tokens(events, as_of, config)))


def encoded_tokens(events: TableSource, as_of: str | datetime | None, config: ConfigSource) -> Iterator[pa.Table]:
    """Shard by shard, with dictionary-encoded text, which takes half the memory and is written faster."""
    settings = load_config(config)
    moment = None if as_of is None else parse_time(as_of, settings.input)
    with open_log(events, settings.input.with_properties([])) as shards:
        if moment is None:
            moment = default_as_of(shards)
            log.info("As of %s", f"{moment:%Y-%m-%dT%H:%M:%SZ}")
        from ugl.lifecycle.tokens import token_parts

        for shard in shards:
            yield from token_parts(shard, moment, settings.lifecycle)


def simulate(out: str | Path | None = None, **size: int) -> Simulation:
    """A seeded multi-game log with ad impressions, written to the folder `out` if given. Takes users, days and seed."""
    from ugl.data.examples import simulate as simulator

    simulation = simulator.simulate(**size)
    if out is not None:
        simulation.write(Path(out))
    return simulation


def download(name: str, out: str | Path | None = None, *, base_url: str | None = None) -> Path:
    """Fetch a public game log from its publisher and label it for churn. Returns the folder, by default `name`."""
    from ugl.data.examples import download as downloader

    folder = Path(out or name)
    downloader.download(name, folder, base_url)
    return folder


def _new_report_folder() -> Path:
    reports = create_home() / "validations"
    reports.mkdir(exist_ok=True)
    return Path(mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-", dir=reports))
