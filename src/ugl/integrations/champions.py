"""Changes what is served: MLflow's aliases, and for the encoder also Feast's stable name.

No transaction spans them. All slow work comes first. Then each model's alias moves, Feast follows the encoder's, and
the model's history records the move. A kill thus leaves each model whole, and a repeat of the command finishes it.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ugl.config.serving import ServingConfig
from ugl.encoding.bundle import BundleInfo
from ugl.evaluation.rollback import Standing, promoted, roll_back_all, roll_back_one
from ugl.feature_repo.lock import writer_lock
from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.feast.failures import failures_explained
from ugl.integrations.feast.snapshots import Snapshots
from ugl.integrations.mlflow.notes import record_move
from ugl.integrations.mlflow.registry import Registry
from ugl.runtime.digest import digest
from ugl.runtime.home import create_home
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError, UglError
from ugl.schema.models import DEFAULT_TASK, ENCODER, History, Model, Promotion
from ugl.schema.serving import Publication

if TYPE_CHECKING:
    from feast import FeatureView

    from ugl.integrations.feast.publisher import Publisher

log = logging.getLogger(__name__)


class Champions:
    def __init__(self, file: StoreFile, check_lock: Callable[[], object]) -> None:
        self.file = file
        self.check_lock = check_lock
        self.registry = Registry()

    @cached_property
    def publisher(self) -> Publisher:
        """Feast takes seconds to load, and a scorer does not need it."""
        from ugl.integrations.feast.publisher import Publisher

        return Publisher(self.file, self.check_lock)

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.file.snapshots)

    def encoder_bundle(self, version: int) -> Path:
        """The registered encoder, known to be the one that made the version's snapshots."""
        bundle = self.registry.bundle(ENCODER, version)
        self.publisher.snapshots.claim(version, digest(bundle))
        return bundle

    def promote(
        self,
        versions: Mapping[Model, int],
        with_encoder: bool = True,
        config: ServingConfig | None = None,
        cause: str = "`ugl promote`",
    ) -> None:
        """Without a config, the encoder is served with the settings that it was trained with."""
        now = datetime.now(UTC)
        moves = {
            model: promoted(
                self.registry.history(model), Promotion(version=number, since=now, with_encoder=with_encoder)
            )
            for model, number in versions.items()
        }
        self._move(moves, cause, config)

    def roll_back(self, scorer: Model | None = None) -> list[Model]:
        """One task's scorer, or else the encoder and the scorers that came with it. Returns what has moved."""
        if scorer:
            history = roll_back_one(self._standing(scorer))
            moves = {scorer: history} if history else {}
        else:
            standings = {model: self._standing(model) for model in (ENCODER, *self.registry.scorers())}
            moves = roll_back_all(standings, self.registry.came_with)
        if not moves:
            other_way = "" if scorer else " A scorer that was promoted on its own goes back with --task."
            raise InputError(
                f"There is no earlier champion to roll back to.{other_way} "
                f"`{(scorer or ENCODER).promote_command()}` serves any version."
            )
        now = {"restored": datetime.now(UTC)}
        self._move(
            {model: [first.model_copy(update=now), *rest] for model, (first, *rest) in moves.items()}, "`ugl rollback`"
        )
        return list(moves)

    def publication(self, moved: list[Model], is_promoted: bool = True, asks_feast: bool = False) -> Publication:
        """What is served now, with a sentence on each of the `moved` models."""
        registry = self.registry
        tasks = {str(model.task): number for model in registry.scorers() if (number := registry.champion(model))}
        sentences = []
        version = registry.champion()
        users = None
        if asks_feast or ENCODER in moved:
            served = self.publisher.served()
            version = served.version if served else None
            users = self.publisher.snapshots.count(served) if served else 0
            sentences.append(
                f"Feast {'now' if ENCODER in moved else 'still'} serves encoder version {version} "
                f"for {users:,} users, as of {served.as_of:%Y-%m-%d %H:%M:%S} UTC."
                if served
                else "Feast serves nothing yet."
            )
        for model in moved:
            if model.task:
                champion = registry.version(model)
                sentences.append(
                    f"The task {model.task} now has scorer version {champion.number}, on encoder {champion.encoder}."
                )
        if ENCODER in moved and (stayed := [task for task in tasks if Model(task) not in moved]):
            sentences.append(f"These tasks keep their scorers, each on its own encoder: {listing(stayed)}.")
        return Publication(
            promoted=is_promoted, encoder_version=version, users=users, tasks=tasks, sentence=" ".join(sentences)
        )

    def migrate(self) -> None:
        """ugl 0.1 kept one history, in Feast, for the encoder and its one scorer.

        The encoder's copy is written last and marks the end, so a migration that is killed starts again.
        """
        registry = self.registry
        if registry.history(ENCODER) or (alias := registry.champion()) is None:
            return
        if history := [Promotion(version=number, since=None) for number in self.publisher.unmigrated_champions]:
            registry.set_champion(Model(DEFAULT_TASK), alias)
            registry.set_history(Model(DEFAULT_TASK), history)
            registry.set_history(ENCODER, history)

    def _standing(self, model: Model) -> Standing:
        return Standing(self.registry.champion(model), self.registry.history(model))

    def _move(self, moves: Mapping[Model, History], cause: str, config: ServingConfig | None = None) -> None:
        registry = self.registry
        scorers = {model: history for model, history in moves.items() if model != ENCODER}
        # A damaged one is never served.
        trained = {
            model: BundleInfo.read(registry.bundle(model, history[0].version)).config
            for model, history in scorers.items()
        }
        scored = self.snapshots.tasks()
        serving = {model: config or trained[model].serving for model in scorers if model.task in scored}
        scores = {
            model: self.publisher.prepare_scores(str(model.task), scorers[model][0].version, serving[model])
            for model in serving
        }
        view, config = self._prepare(moves[ENCODER][0].version, config) if ENCODER in moves else (None, None)
        before = {model: self._standing(model) for model in moves}
        self.check_lock()
        try:
            for model, history in scorers.items():
                registry.set_champion(model, history[0].version)
                if model in scores:
                    self.publisher.switch_scores(str(model.task), scores[model])
                registry.set_history(model, history)
            if view and config:
                registry.set_champion(ENCODER, moves[ENCODER][0].version)
                self.publisher.switch(view, config, self._encoders_under_scorers())
                registry.set_history(ENCODER, moves[ENCODER])
        except BaseException:
            with suppress(UglError):
                for model, standing in before.items():
                    registry.set_champion(model, standing.alias)
                    registry.set_history(model, standing.history)
            with suppress(Exception):  # Feast may be what has failed.
                for model, settings in serving.items():
                    earlier = self.publisher.prepare_scores(str(model.task), before[model].alias or 0, settings)
                    self.publisher.switch_scores(str(model.task), earlier)
            raise
        for model, standing in before.items():
            old = standing.history[0].version if standing.history else None
            if old != moves[model][0].version:
                with _only_warning("MLflow's description of it was not updated"):
                    record_move(registry, model, old, moves[model][0].version, cause)
        if config := config or next(iter(serving.values()), None):
            with _only_warning("old values stay until the next publish"), failures_explained(self.file):
                self.publisher.retire(config)

    def _prepare(self, version: int, config: ServingConfig | None) -> tuple[FeatureView, ServingConfig]:
        from ugl.feature_repo.views import published_as_of

        info = BundleInfo.read(self.encoder_bundle(version))
        if not info.trained:
            raise InputError(
                f"Encoder version {version} is untrained, and is never served. Its scorers are, with --task."
            )
        self.publisher.snapshots.keep_format(version, info.config.input.of_rows())
        config = config or info.config.serving
        view = self.publisher.prepare(version, config)
        if (served := self.publisher.served()) and published_as_of(view) < served.as_of:
            log.warning("Version %d's values are older than those it replaces. `ugl refresh` renews them.", version)
        return view, config

    def _encoders_under_scorers(self) -> set[int]:
        registry = self.registry
        return {registry.version(model).encoder for model in registry.scorers() if registry.champion(model)}


@contextmanager
def _only_warning(consequence: str) -> Iterator[None]:
    try:
        yield
    except UglError as error:
        log.warning("The new version is served, but %s. %s", consequence, error)


@contextmanager
def changing_champions() -> Iterator[Champions]:
    """Under Feast's writer lock, which also holds across machines."""
    file = StoreFile.find_or_create()
    create_home(upgrade=True)
    with failures_explained(file), writer_lock(file) as check_lock:
        champions = Champions(file, check_lock)
        champions.migrate()
        yield champions
