"""MLflow's model registry. One version number names an encoder and the scorer from the same run."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from ugl.integrations.mlflow.store import TrackingStore, ignoring
from ugl.runtime.digest import digest
from ugl.runtime.home import home
from ugl.schema.errors import InputError

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion

Kind = Literal["encoder", "scorer"]
MODELS: dict[Kind, str] = {"encoder": "ugl-encoder", "scorer": "ugl-scorer"}
DESCRIPTIONS = {
    "encoder": "Turns raw events into one vector a user. Vectors of different versions must not be mixed.",
    "scorer": "Scores (user, item, time) rows from the raw events before each row.",
}
CHAMPION = "champion"
DIGEST_TAG = "ugl.sha256"


class Registry:
    def __init__(self) -> None:
        self.store = TrackingStore()

    def check(self) -> None:
        self.store.check()

    def champion(self) -> int | None:
        """The encoder's alias decides, as it is the one that moves last."""
        if self.store.exists:
            with self.store.failures_explained(), ignoring("RESOURCE_DOES_NOT_EXIST"):
                version = self.store.client.get_registered_model(MODELS["encoder"]).aliases.get(CHAMPION)
                return int(version) if version else None
        return None

    def versions(self) -> list[int]:
        """Whole pairs, oldest first."""
        if not self.store.exists:
            return []
        with self.store.failures_explained():
            encoders, scorers = (
                {(int(found.version), found.run_id) for found in self._search(kind)} for kind in MODELS
            )
        return sorted(number for number, _ in encoders & scorers)

    def set_champion(self, version: int) -> None:
        """Safe to repeat, which also repairs a move that was cut short."""
        self._require(version)
        with self.store.failures_explained():
            for name in (MODELS["scorer"], MODELS["encoder"]):
                self.store.client.set_registered_model_alias(name, CHAMPION, str(version))

    def bundle(self, kind: Kind, version: int | None = None) -> Path:
        """A checked local copy of a version's bundle, by default the champion's. It is downloaded once."""
        if version is not None:
            self._require(version)
        elif local := self._local_champion(kind):
            return local
        elif (version := self.champion()) is None:
            raise InputError(
                f"There is no champion in MLflow at {self.store.address}. Train one with `ugl run`, choose one "
                "with `ugl promote VERSION`, or set UGL_HOME or MLFLOW_TRACKING_URI to where it is."
            )
        registered = self._version(kind, version)
        expected = registered.tags.get(DIGEST_TAG)
        folder = home() / "bundles" / f"{registered.run_id}-{kind}"
        with self.store.lock():
            if digest(folder) != expected:
                self._download(registered, kind, folder)
                if digest(folder) != expected:
                    raise _damaged(registered, "its files differ from those that were registered")
        return folder

    def is_intact(self, version: int) -> bool:
        try:
            return all(self.bundle(kind, version) for kind in MODELS)
        except InputError:
            return False

    def add_pair(self, run: Run, digests: dict[Kind, str]) -> int:
        """Registers the run's two models under one number, or finds the number that an earlier attempt gave them.

        MLflow numbers each model on its own, so a killed or simultaneous run can leave one model ahead.
        The version with the lower number is then made again until both agree; deleted numbers are never reused.
        """
        client = self.store.client

        def create(kind: Kind) -> int:
            source = f"{run.info.artifact_uri}/{kind}"
            tags = {DIGEST_TAG: digests[kind]}
            return int(client.create_model_version(MODELS[kind], source, run.info.run_id, tags).version)

        numbers: dict[Kind, int] = {}
        with self.store.failures_explained(), self.store.lock():
            for kind, name in MODELS.items():
                with ignoring("RESOURCE_ALREADY_EXISTS"):
                    client.create_registered_model(name, description=DESCRIPTIONS[kind])
                earlier = self._search(kind, f" and run_id = '{run.info.run_id}'")
                numbers[kind] = int(earlier[0].version) if earlier else create(kind)
            while numbers["encoder"] != numbers["scorer"]:
                behind = min(numbers, key=numbers.__getitem__)
                client.delete_model_version(MODELS[behind], str(numbers[behind]))
                numbers[behind] = create(behind)
        return numbers["encoder"]

    def _local_champion(self, kind: Kind) -> Path | None:
        """A shortcut through the local SQLite file that spares `embed` and `predict` the import of MLflow."""
        query = """
            SELECT run_id, value FROM model_versions JOIN model_version_tags USING (name, version)
            WHERE name = ? AND key = ?
            AND version = (SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?)
        """
        if self.store.is_local and self.store.exists:
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.store.database)) as database:
                for run_id, expected in database.execute(
                    query, (MODELS[kind], DIGEST_TAG, MODELS["encoder"], CHAMPION)
                ):
                    folder = self.store.artifacts / run_id / "artifacts" / bundle_path(kind)
                    if digest(folder) == expected:
                        return folder
        return None

    def _search(self, kind: Kind, condition: str = "") -> list[ModelVersion]:
        return self.store.client.search_model_versions(f"name = '{MODELS[kind]}'{condition}")

    def _require(self, version: int) -> None:
        if version not in (known := self.versions()):
            raise InputError(f"There is no version {version}. Registered: {', '.join(map(str, known)) or 'none'}.")

    def _version(self, kind: Kind, version: int) -> ModelVersion:
        with self.store.failures_explained():
            return self.store.client.get_model_version(MODELS[kind], str(version))

    def _download(self, registered: ModelVersion, kind: Kind, folder: Path) -> None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch, self.store.failures_explained():
            run_id = str(registered.run_id)
            source = bundle_path(kind)
            if not self.store.client.list_artifacts(run_id, source):
                raise _damaged(registered, "its files are missing from MLflow's artifact store")
            fetched = self.store.client.download_artifacts(run_id, source, scratch)
            shutil.rmtree(folder, ignore_errors=True)
            Path(fetched).replace(folder)


def bundle_path(kind: Kind) -> str:
    """Where a bundle lies among its run's artifacts, inside the pyfunc model."""
    return f"{kind}/artifacts/{kind}"


def _damaged(registered: ModelVersion, cause: str) -> InputError:
    return InputError(
        f"Version {registered.version} of {registered.name} is damaged: {cause}. "
        "Serve another with `ugl rollback` or `ugl promote VERSION`, or train one with `ugl run`."
    )
