"""MLflow's model registry: the encoder, and a scorer for each task, each with its own versions and champion."""

import json
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ugl.integrations.mlflow.store import TrackingStore, ignoring
from ugl.runtime.digest import digest
from ugl.runtime.home import home
from ugl.runtime.spelling import listing, suggestion
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import InputError
from ugl.schema.models import CHAMPION, DEFAULT_TASK, ENCODER, SCORER_PREFIX, History, Model, Promotion

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

DESCRIPTIONS = {
    "encoder": "Turns raw events into one vector a user. Vectors of different versions must not be mixed.",
    "scorer": "Scores (user, item, time) rows from the raw events before each row.",
}
ENCODER_METRIC = "encoder_probe_auc"
DIGEST_TAG = "ugl.sha256"
# On a scorer's version: the encoder that it stands on, and whether one run made both.
ENCODER_TAG = "ugl.encoder_version"
SAME_RUN_TAG = "ugl.came_with_encoder"
# It changes with each erasure, so that copies of the version on other machines are fetched again.
ERASURE_TAG = "ugl.erasure"
# On a registered model. A tag holds 5,000 characters, which is room for so many champions.
HISTORY_TAG = "ugl.champions"
HISTORY_FORMAT = 1
MAX_HISTORY = 60


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    sha256: str
    registered: datetime
    encoder: int
    came_with_encoder: bool
    erasure: str

    @classmethod
    def of(cls, found: ModelVersion) -> Version:
        """In ugl 0.1 a scorer had no tags of these, and shared its encoder's number and run."""
        return cls(
            number=int(found.version),
            run_id=str(found.run_id),
            sha256=found.tags.get(DIGEST_TAG, ""),
            registered=datetime.fromtimestamp(found.creation_timestamp / 1000, UTC),
            encoder=int(found.tags.get(ENCODER_TAG, found.version)),
            came_with_encoder=found.tags.get(SAME_RUN_TAG) == "true",
            erasure=found.tags.get(ERASURE_TAG, ""),
        )


class Registry:
    def __init__(self) -> None:
        self.store = TrackingStore()

    def check(self) -> None:
        self.store.check()

    def scorers(self) -> list[Model]:
        """By task name."""
        return [model for model in self._all() if model.task]

    def champions(self) -> dict[Model, int]:
        """In one query, so that a server can ask every second."""
        return {model: int(each.aliases[CHAMPION]) for model, each in self._all().items() if CHAMPION in each.aliases}

    def _all(self) -> dict[Model, RegisteredModel]:
        if not self.store.exists:
            return {}
        with self.store.failures_explained():
            found = {each.name: each for each in self.store.client.search_registered_models("name LIKE 'ugl-%'", 1000)}
        tasks = {name.removeprefix(SCORER_PREFIX).removeprefix("-") or DEFAULT_TASK for name in found}
        return {model: found[model.name] for model in (ENCODER, *map(Model, sorted(tasks))) if model.name in found}

    def scorer(self, task: str | None = None) -> Model:
        """With no `task`, the one called `default`, or else the only one."""
        known = [str(model.task) for model in self.scorers()]
        if task is None and DEFAULT_TASK not in known and len(known) > 1:
            raise InputError(f"Say which task, with --task: {listing(known)}.")
        if task is not None and known and task not in known:
            raise InputError(f"There is no task {task!r}. {suggestion(task, known)}")
        return Model(task or (known[0] if len(known) == 1 else DEFAULT_TASK))

    def champion(self, model: Model = ENCODER) -> int | None:
        registered = self._registered(model)
        return int(registered.aliases[CHAMPION]) if registered and CHAMPION in registered.aliases else None

    def set_champion(self, model: Model, version: int | None) -> None:
        with self.store.failures_explained():
            if version is None:
                self.store.client.delete_registered_model_alias(model.name, CHAMPION)
            else:
                self.store.client.set_registered_model_alias(model.name, CHAMPION, str(version))

    def history(self, model: Model) -> History:
        registered = self._registered(model)
        if not registered or HISTORY_TAG not in registered.tags:
            return []
        stored = json.loads(registered.tags[HISTORY_TAG])
        if stored["format"] > HISTORY_FORMAT:
            raise InputError(f"The champions of {model.name} are recorded in format {stored['format']}. Upgrade ugl.")
        return [Promotion(**entry) for entry in stored["champions"]]

    def set_history(self, model: Model, history: History) -> None:
        champions = [
            entry.model_dump(mode="json", exclude={"restored"} if place else None)
            for place, entry in enumerate(history[:MAX_HISTORY])
        ]
        text = json.dumps({"format": HISTORY_FORMAT, "champions": champions}, separators=(",", ":"))
        with self.store.failures_explained():
            self.store.client.set_registered_model_tag(model.name, HISTORY_TAG, text)

    def versions(self, model: Model = ENCODER) -> list[Version]:
        """Oldest first."""
        if not self._registered(model):
            return []
        with self.store.failures_explained():
            found = self.store.client.search_model_versions(f"name = '{model.name}'")
        return sorted(map(Version.of, found), key=lambda version: version.number)

    def version(self, model: Model, number: int | None = None) -> Version:
        """By default the champion."""
        if number is None and (number := self.champion(model)) is None:
            choose = f"choose one with `{model.promote_command()}`, " if self.versions(model) else ""
            raise InputError(
                f"There is no champion of {model.name} in MLflow at {self.store.address}. Train one with `ugl run`, "
                f"{choose}or set UGL_HOME or MLFLOW_TRACKING_URI to where it is."
            )
        known = {version.number: version for version in self.versions(model)}
        if number not in known:
            listed = ", ".join(map(str, known)) or "none"
            raise InputError(f"There is no version {number} of {model.name}. Registered: {listed}.")
        return known[number]

    def metrics(self, version: Version) -> dict[str, float]:
        with self.store.failures_explained():
            return self.store.client.get_run(version.run_id).data.metrics

    def came_with(self, encoder_version: int) -> dict[Model, int]:
        """The scorers that the encoder's run registered."""
        run_id = self.version(ENCODER, encoder_version).run_id
        return {
            model: version.number
            for model in self.scorers()
            for version in self.versions(model)
            if version.run_id == run_id or (version.came_with_encoder and version.encoder == encoder_version)
        }

    def add(
        self, model: Model, run: Run, sha256: str, tags: dict[str, str] | None = None, description: str = ""
    ) -> int:
        """Registers the run's model, or finds the version that an earlier attempt gave it."""
        client = self.store.client
        run_id = run.info.run_id
        with self.store.failures_explained(), self.store.lock():
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(model.name, description=DESCRIPTIONS[model.kind])
            if earlier := [version for version in self.versions(model) if version.run_id == run_id]:
                return earlier[0].number
            source = f"{run.info.artifact_uri}/{model.kind}"
            created = client.create_model_version(
                model.name, source, run_id, {DIGEST_TAG: sha256, **(tags or {})}, description=description
            )
            return int(created.version)

    def bundle(self, model: Model, number: int | None = None) -> Path:
        """A version's checked bundle on this disk, by default the champion's. From a server it is downloaded once."""
        version = self.version(model, number)
        if self.store.is_local:
            folder = self.store.artifacts / version.run_id / "artifacts" / model_files(model) / model.kind
        else:
            name = f"{version.run_id}-{model.kind}"
            folder = home() / "bundles" / f"{name}-{version.erasure}" / model.kind
            with self.store.lock():
                if digest(folder) == version.sha256:
                    return folder
                for outdated in home().glob(f"bundles/{name}*"):
                    shutil.rmtree(outdated)
                self._download(version.run_id, model_files(model), folder.parent)
        if digest(folder) != version.sha256:
            cause = (
                "differ from those that were registered" if folder.exists() else "are missing from MLflow's artifacts"
            )
            raise InputError(
                f"Version {version.number} of {model.name} is damaged: its files {cause}. "
                f"Serve another with `ugl rollback` or `{model.promote_command()}`, or train one with `ugl run`."
            )
        return folder

    def is_intact(self, model: Model, number: int) -> bool:
        try:
            return bool(self.bundle(model, number))
        except InputError:
            return False

    def _registered(self, model: Model) -> RegisteredModel | None:
        if self.store.exists:
            with self.store.failures_explained(), ignoring("RESOURCE_DOES_NOT_EXIST"):
                return self.store.client.get_registered_model(model.name)
        return None

    def _download(self, run_id: str, source: str, folder: Path) -> None:
        with self.store.failures_explained():
            if self.store.client.list_artifacts(run_id, source):
                with atomic_write(folder) as draft, TemporaryDirectory(dir=folder.parent) as scratch:
                    Path(self.store.client.download_artifacts(run_id, source, scratch)).rename(draft)


def model_files(model: Model) -> str:
    """Where a bundle and a scorer's state lie among their run's artifacts, inside the pyfunc model."""
    return f"{model.kind}/artifacts"
