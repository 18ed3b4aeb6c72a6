"""New features and vectors for every served version, with no training."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from ugl.config import Config
from ugl.data.tables import default_as_of, parse_time, read_events
from ugl.evaluation.drift import describe_log, measure_drift, recent
from ugl.integrations.champion import encoder_bundle, make_champion
from ugl.integrations.feast_publisher import Publisher, publishing
from ugl.integrations.snapshots import Snapshot
from ugl.integrations.tracking import Registry
from ugl.lifecycle.profile import profile_table
from ugl.models.bundle import BundleInfo
from ugl.models.user_encoder import UserEncoder
from ugl.schema.errors import InputError, UglError
from ugl.schema.serving import Drift, Refresh


def refresh(events: list[str], as_of: str | None, config: Config, out: Path) -> None:
    """Everything is computed again from the whole log, so late events count and idle users age."""
    registry = Registry()
    trained = BundleInfo.read(registry.bundle("encoder")).config
    inputs = trained.input if config.input == Config().input else config.input
    serving = trained.serving if config.serving == Config().serving else config.serving
    if not (sources := events or [file.path for file in config.input.events]):
        raise InputError("Name the log to refresh from, with --events or input.events.")
    asked = parse_time(as_of, inputs) if as_of else None
    if asked and asked > datetime.now(UTC) + timedelta(days=1):
        raise InputError(f"The as-of time {asked:%Y-%m-%d} is in the future; no refresh before then could replace it.")
    log = read_events(sources, inputs)
    time = asked or min(default_as_of(log), datetime.now(UTC).replace(microsecond=0))

    with publishing() as publisher:
        if (champion := registry.champion()) is None:
            raise UglError("MLflow's champion alias was removed during the refresh.")
        snapshot = Snapshot(champion, time)
        bundle = encoder_bundle(publisher, registry, champion)
        drift = _refresh_champion(publisher, bundle, snapshot, log, serving.min_user_share)
        make_champion(publisher, registry, champion, serving)
        for version in publisher.pinned[1:]:
            encoder = UserEncoder.load(encoder_bundle(publisher, registry, version))
            profiles = profile_table(log, time, encoder.info.config.lifecycle)
            publisher.snapshots.save(Snapshot(version, time), [_with_vectors(profiles, encoder, log, time)])
            publisher.pin(publisher.prepare(version, serving))
        publisher.retire(serving)
        _report(publisher, snapshot, drift).write(out)


def _refresh_champion(publisher: Publisher, bundle: Path, snapshot: Snapshot, log: pa.Table, min_share: float) -> Drift:
    encoder, time = UserEncoder.load(bundle), snapshot.as_of
    if not len(profiles := profile_table(log, time, encoder.info.config.lifecycle)):
        raise InputError(f"The log has no event before {time:%Y-%m-%d %H:%M:%S} UTC.")
    served = publisher.served()
    if served and served.as_of <= time and len(profiles) < min_share * (users := publisher.snapshots.count(served)):
        raise InputError(
            f"The log has {len(profiles):,} users and Feast serves {users:,}, so the rest would go missing. A refresh "
            "needs the whole log, not only the new events. If they are meant to go, set serving.min_user_share to 0."
        )
    publisher.snapshots.save(snapshot, [_with_vectors(profiles, encoder, log, time)])
    unknown = encoder.unknown_item_share(lately) if len(lately := recent(log, time)) else 0.0
    return measure_drift(describe_log(log, time, profiles), encoder.info.reference, unknown)


def _with_vectors(profiles: pa.Table, encoder: UserEncoder, log: pa.Table, as_of: datetime) -> pa.Table:
    """Before its cutoff an encoder knows the future, so a backfill gets no vectors there."""
    vectors = encoder.embed(log, as_of)["embedding"] if as_of >= encoder.info.cutoff else pa.nulls(len(profiles))
    return profiles.append_column("embedding", vectors)


def _report(publisher: Publisher, snapshot: Snapshot, drift: Drift) -> Refresh:
    users, is_served = publisher.snapshots.count(snapshot), publisher.served() == snapshot
    what = f"{users:,} users as of {snapshot.as_of:%Y-%m-%d %H:%M:%S} UTC, with encoder version {snapshot.version}"
    sentences = [
        f"Feast now serves {what}." if is_served else f"Added {what}, to the history alone: Feast serves newer values.",
        f"Beside training: {drift.volume_ratio:.2f} times the daily events, {drift.unknown_item_share:.1%} of recent "
        f"events on unknown items, and the stage mix moved by {drift.stage_shift:.1%}.",
        *drift.warnings,
    ]
    return Refresh(
        as_of=snapshot.as_of,
        encoder_version=snapshot.version,
        users=users,
        served=is_served,
        drift=drift,
        sentence="\n".join(sentences),
    )
