"""Pretraining in the caller's own process, where an objective written in a notebook can be used."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from ugl.config import Config
from ugl.config.loading import ConfigSource, load_config
from ugl.data.log import EventLog
from ugl.data.tables import TableSource, default_as_of, parse_time, read_attributes, read_events
from ugl.encoding.user_encoder import UserEncoder
from ugl.objectives.objective import TermFactory
from ugl.schema.time import micros
from ugl.training.pretraining import pretrain_encoder


@dataclass(frozen=True)
class Pretrained:
    encoder: UserEncoder
    losses: list[tuple[int, float]]

    def embed(self, events: TableSource, as_of: str | datetime | None = None) -> pa.Table:
        return self.encoder.embed(*_log(events, as_of, self.encoder.info.config))


def _log(events: TableSource, as_of: str | datetime | None, config: Config) -> tuple[pa.Table, datetime]:
    log = read_events(events, config.input)
    return log, default_as_of(log) if as_of is None else parse_time(as_of, config.input)


def pretrain(
    events: TableSource,
    objective: str | Mapping[str | TermFactory, float] = "ugl+msdp",
    *,
    items: TableSource | None = None,
    as_of: str | datetime | None = None,
    config: ConfigSource = None,
) -> Pretrained:
    """Pretrain on the events before `as_of`. Nothing is registered or published.

    `objective` is a candidate's name, or weights by term: a built-in term's name, or a module class that is built
    as `Term(corpus, width)` and turns a `Draw` into a loss.
    """
    settings = load_config(config)
    name, terms = (objective, None) if isinstance(objective, str) else ("custom", objective)
    log, cutoff = _log(events, as_of, settings)
    attributes = None if items is None else read_attributes(items, "item_id", settings.input)
    encoder, result = pretrain_encoder(EventLog.of(log), micros(cutoff), attributes, settings, name, terms)
    return Pretrained(encoder, result.curves.get("pretrain_loss", []))
