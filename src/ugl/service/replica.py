"""Follows MLflow's champions and the store's current edition. What is new loads beside what is being served."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.editions import Editions, StoreDownError, model_key
from ugl.integrations.mlflow.registry import Registry, Version
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError
from ugl.schema.models import Model
from ugl.scoring.online.edition import MANIFEST, Edition
from ugl.service.served import ServedLists, ServedScorer

log = logging.getLogger(__name__)
POLL_SECONDS = 1
STORE_TIMEOUT = 2
NOT_PUBLISHED = "No log has been published for it. Publish one with `ugl refresh`."


class Replica:
    def __init__(self) -> None:
        self.registry = Registry()
        file = StoreFile.find()
        if file.is_unwritten:
            raise InputError(
                f"There is nothing to serve in {file.folder.parent}. Train with `ugl run`, or set UGL_HOME."
            )
        if not (editions := Editions.beside(file, STORE_TIMEOUT)):
            raise InputError(
                f"`ugl serve` needs a SQLite or Redis online store, and {file.path} has {file.online_kind}."
            )
        self.editions = editions
        self.edition: Edition | None = None
        self.champions: dict[Model, Version] = {}
        self.served: dict[Model, ServedScorer | ServedLists] = {}
        # Why something is not served as it should be, by its name.
        self.troubles: dict[str, str] = {}

    @property
    def is_ready(self) -> bool:
        """Also before the first run, which a deployment that waited for this could never start."""
        return "store" not in self.troubles and bool(self.served or not (self.champions or self.troubles))

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.update()

    def update(self) -> None:
        with self._noting("MLflow"):
            self._find_champions()
        with self._noting("store"):  # second, since a run publishes its log before it moves an alias
            self._find_edition()
        self.served = {model: each for model, each in self.served.items() if model in self.champions}
        for model, version in self.champions.items():
            with self._noting(model.name):
                self._load(model, version)

    def _find_edition(self) -> None:
        name = self.editions.current()
        if (
            name
            and (not self.edition or name != self.edition.name)
            and (manifest := self.editions.blob(name, MANIFEST))
        ):
            self.edition = Edition.parse(manifest)
        if not (name and self.edition) and (self.edition or self.champions):
            raise StoreDownError("The store has no users' events. Publish them with `ugl refresh`.")

    def _find_champions(self) -> None:
        found = {}
        for model, number in self.registry.champions().items():
            known = self.champions.get(model)
            found[model] = known if known and known.number == number else self.registry.version(model, number)
        self.champions = found

    def _load(self, model: Model, version: Version) -> None:
        """Until a champion can be served, the version before it goes on."""
        served = self.served.get(model)
        if not (edition := self.edition):
            raise StoreDownError(NOT_PUBLISHED)
        known = [
            each for each in (version, served and served.version) if each and model_key(model, each) in edition.models
        ]
        if known and not (served and served.version == known[0] and served.edition is edition):
            kind = ServedScorer if model.task else ServedLists
            self.served = self.served | {model: kind(self.registry, model, known[0], edition, self.editions)}
            log.info("Serving version %d of %s, as of %s UTC.", known[0].number, model.name, f"{edition.as_of:%F %T}")
        if version not in known:
            raise UglError(f"Version {version.number} cannot be served. {NOT_PUBLISHED}")

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        """Nothing may end the loop, and a trouble that lasts is logged once."""
        try:
            yield
        except Exception as error:
            if self.troubles.get(name) != (cause := redact(str(error))):
                log.warning("%s: %s", name, cause)
            self.troubles = self.troubles | {name: cause}
        else:
            self.troubles = {other: cause for other, cause in self.troubles.items() if other != name}
