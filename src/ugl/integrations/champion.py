"""Moves MLflow's alias and Feast's stable name together.

No transaction spans the two. All slow work comes first, then the alias, then Feast, so a kill can only leave
Feast behind the alias, still whole; whatever publishes next brings Feast to the alias.
"""

import logging
from contextlib import suppress
from pathlib import Path

from ugl.config.serving import ServingConfig
from ugl.feature_repo.views import published_as_of
from ugl.integrations.feast.publisher import Publisher
from ugl.integrations.feast.stores import failures_explained
from ugl.integrations.mlflow.registry import Registry
from ugl.models.bundle import BundleInfo
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError, UglError
from ugl.schema.serving import Publication

log = logging.getLogger(__name__)


def encoder_bundle(publisher: Publisher, registry: Registry, version: int) -> Path:
    """The registered encoder, known to be the one that made the version's snapshots."""
    bundle = registry.bundle("encoder", version)
    publisher.snapshots.claim(version, digest(bundle))
    return bundle


def make_champion(
    publisher: Publisher,
    registry: Registry,
    version: int,
    config: ServingConfig | None = None,
    rolling_back: bool = False,
) -> None:
    """Without a config, with the settings that the version was trained with."""
    info = BundleInfo.read(encoder_bundle(publisher, registry, version))
    config = config or info.config.serving
    view = publisher.prepare(version, config)
    before = registry.champion()
    if (served := publisher.served()) and published_as_of(view) < served.as_of:
        log.warning("Version %d's values are older than those it replaces. `ugl refresh` renews them.", version)
    publisher.check_lock()
    try:
        registry.set_champion(version)
        publisher.switch(view, config, rolling_back)
    except BaseException:
        if before is not None:
            with suppress(UglError):
                registry.set_champion(before)
        raise
    try:
        with failures_explained(publisher.file):
            publisher.retire(config)
    except UglError as error:
        log.warning("Version %d is served, but old values stay until the next publish. %s", version, error)


def roll_back(publisher: Publisher, registry: Registry) -> None:
    """Feast's record says where to, so that repeating a killed rollback finishes it and goes no further."""
    champions = publisher.champions
    alias = registry.champion()
    if champions and alias not in champions[:2]:
        # A promotion was cut short, and that is what to undo.
        make_champion(publisher, registry, champions[0])
    elif len(champions) > 1:
        make_champion(publisher, registry, champions[1], rolling_back=True)
    else:
        raise InputError("There is no earlier champion to roll back to. `ugl promote VERSION` serves any version.")


def publication(publisher: Publisher, promoted: bool) -> Publication:
    if not (served := publisher.served()):
        return Publication(promoted=promoted, encoder_version=None, users=0, sentence="Feast serves nothing yet.")
    users = publisher.snapshots.count(served)
    sentence = (
        f"Feast {'now' if promoted else 'still'} serves encoder version {served.version} "
        f"for {users:,} users, as of {served.as_of:%Y-%m-%d %H:%M:%S} UTC."
    )
    return Publication(promoted=promoted, encoder_version=served.version, users=users, sentence=sentence)
