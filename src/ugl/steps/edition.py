"""Publishes what `ugl serve` needs of a log, for the champions and for the versions that may soon replace them."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.data.attribute_history import is_dated
from ugl.data.erased import without_erased
from ugl.data.log import EventLog
from ugl.data.resolution import known_as_of, retimed_log
from ugl.data.shards.shard import ShardFunction, compact
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.stored import load_table
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.vocabulary import Vocabulary
from ugl.evaluation.fitness import check_log
from ugl.features.matrix import FeatureSpec
from ugl.features.popularity import in_time_order
from ugl.features.population import activity_since
from ugl.features.properties import Property
from ugl.integrations.champions import Champions
from ugl.integrations.editions import Editions, model_key
from ugl.integrations.mlflow.registry import Registry
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER
from ugl.schema.tables import ONLY_ITEM
from ugl.schema.time import micros
from ugl.scoring.online.edition import MANIFEST, Edition, UserAttributes
from ugl.scoring.state import ScorerState
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.ranker import TOP_ITEMS, ItemRanker
from ugl.scoring.top_items.recommending import population_of

logger = logging.getLogger(__name__)
RECENT_CHAMPIONS = 3


@dataclass(frozen=True)
class Candidate:
    """A version that the edition can serve."""

    key: str
    is_scorer: bool
    bundle: Path
    info: BundleInfo
    properties: list[Property]


def current_edition(champions: Champions) -> Edition | None:
    editions = Editions.beside(champions.file)
    manifest = editions and (name := editions.current()) and editions.blob(name, MANIFEST)
    return Edition.parse(manifest) if manifest else None


def publish_edition(champions: Champions, log: ShardedLog, as_of: datetime) -> None:
    if not (editions := Editions.beside(champions.file)):
        return
    erased = champions.snapshots.erased()

    def kept(shard: pa.Table) -> pa.Table:
        return without_erased(shard.filter(pc.field("ts") < as_of), erased)

    stored = log.adjusted(kept)
    candidates = list(_candidates(champions.registry, log, as_of))
    scorers = [each for each in candidates if each.is_scorer]
    tables = {each.key: _user_table(each) for each in scorers}
    table_names = {key: digest(_parquet(table).hex())[:6] for key, table in tables.items() if table is not None}
    edition = Edition(
        name=uuid4().hex[:12],
        as_of=as_of,
        actions=log.names("action"),
        items=log.names("item_id"),
        sources=log.names("source"),
        properties=list({read.key: read for each in scorers for read in each.properties}.values()),
        models={each.key: table_names.get(each.key, "") for each in candidates},
    )
    by_name = {name: without_erased(tables[key], erased) for key, name in table_names.items()}

    def blobs() -> Iterator[tuple[str, bytes]]:
        yield from _activity(scorers, log, kept)
        yield from _catalogues([each for each in candidates if not each.is_scorer], log, edition)
        yield MANIFEST, edition.model_dump_json().encode()

    champions.check_lock()
    editions.publish(edition.name, _records(edition, stored, by_name), blobs())


def _candidates(registry: Registry, log: ShardedLog, as_of: datetime) -> Iterator[Candidate]:
    """Each model's latest champions and its newest version, if the log is one that they can answer from."""
    for model in (ENCODER, *registry.scorers()):
        versions = {version.number: version for version in registry.versions(model)}
        recent = [entry.version for entry in registry.history(model)[:RECENT_CHAMPIONS]]
        for number in sorted({registry.champion(model) or 0, *recent, max(versions, default=0)} & versions.keys()):
            try:
                bundle = registry.bundle(model, number)
                info = BundleInfo.read(bundle)
                vocabulary = Vocabulary.read(bundle)
                own = FeatureSpec.read(bundle).properties if model.task else []
                vocabulary.properties = vocabulary.properties if model.task else []
                check_log(log, vocabulary, info.resolution, own)
            except InputError as error:
                if number == registry.champion(model):
                    logger.warning("`ugl serve` cannot answer with %s from this log. %s", model.name, error)
                continue
            if as_of >= info.cutoff:
                key = model_key(model, versions[number])
                yield Candidate(key, model != ENCODER, bundle, info, [*own, *vocabulary.properties])


def _user_table(scorer: Candidate) -> pa.Table | None:
    used = FeatureSpec.read(scorer.bundle).schema_of("users").names
    if not used or (table := ScorerState.beside(scorer.bundle, scorer.info).users) is None:
        return None
    own = table.select(["user_id", *used])
    return own.append_column("ts", table["ts"].cast(pa.int64())) if is_dated(table) else own


def _records(edition: Edition, log: ShardedLog, tables: dict[str, pa.Table]) -> Iterator[tuple[str, bytes]]:
    """Users with attributes and no event go with the last shard."""
    for number, shard in enumerate(log, 1):
        present = shard["user_id"].unique().cast(pa.string())
        attributes: dict[str, UserAttributes] = defaultdict(lambda: defaultdict(list))
        for name, table in tables.items():
            is_here = pc.is_in(table["user_id"], present) if number < len(log.parts) else pa.repeat(True, len(table))
            for row in table.filter(is_here).to_pylist():
                attributes[row.pop("user_id")][name].append(row)
            tables[name] = table.filter(pc.invert(is_here))
        users = pa.table({"user_id": pa.array(attributes, pa.string())})
        yield from edition.records(EventLog.of(shard, users), attributes)


def _activity(scorers: list[Candidate], log: ShardedLog, kept: ShardFunction) -> Iterator[tuple[str, bytes]]:
    for each in scorers:
        if each.info.task and each.info.task.has_item:
            end = micros(ScorerState.beside(each.bundle, each.info).info.end)
            share = FeatureSpec.read(each.bundle).population_share
            shards = (retimed_log(kept(shard), each.info.resolution) for shard in log.read())
            later = [part for shard in shards for part in activity_since(shard, end, share)]
            yield f"activity {each.key}", _parquet(compact(in_time_order(later)))


def _catalogues(encoders: list[Candidate], log: ShardedLog, edition: Edition) -> Iterator[tuple[str, bytes]]:
    """Encoders of ugl 0.1 have no ranker, so one is fitted."""
    if len(set(edition.items) - {ONLY_ITEM}) < 2:
        return
    names = pa.table({"item_id": pa.array(edition.items, pa.string())})
    now = micros(edition.as_of)
    written = set()
    for each in encoders:
        known = known_as_of(log, each.info.resolution, edition.as_of)
        population = cache(partial(population_of, known, names, each.info.config))
        items = load_table(each.bundle / "items.parquet")
        folder = each.bundle.with_name(TOP_ITEMS)
        ranker = ItemRanker.read(folder) if folder.exists() else ItemRanker.fit(population(), items, now)
        name = f"catalogue {ranker.horizon} {each.info.files.get('items.parquet', '')[:12]}"
        if name not in written:
            written.add(name)
            yield name, Catalogue.of(population(), items, now, ranker.horizon).to_bytes()
        yield f"ranker {each.key}", ranker.model_dump_json().encode()
        yield f"catalogue of {each.key}", name.encode()


def _parquet(table: pa.Table) -> bytes:
    pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd", store_schema=False)
    return sink.getvalue().to_pybytes()
