"""Changes what Feast serves, in steps that each leave readers with one whole snapshot."""

import logging
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from feast import FeatureService, FeatureView, FileSource

from ugl.config.serving import ServingConfig
from ugl.feature_repo.lock import writer_lock
from ugl.feature_repo.store_file import StoreFile
from ugl.feature_repo.views import (
    STABLE_SERVICE,
    is_ours,
    pinned_name,
    profile_service,
    profile_view,
    published_as_of,
    score_name,
    score_service,
    score_view,
    task_of,
    user_entity,
    version_of,
)
from ugl.integrations.feast.failures import failures_explained
from ugl.integrations.feast.online import online_store
from ugl.integrations.feast.snapshots import Snapshot, Snapshots
from ugl.integrations.feast.stores import open_store
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError, UglError

log = logging.getLogger(__name__)

# On the stable service, newest first: the pinned versions, and the champions as ugl 0.1 recorded them.
_PINNED = "pinned"
_OLD_CHAMPIONS = "champions"
# On a view: absent until a service has pointed to it, then _IN_USE, then when cached registries will have let go.
_NEEDED_UNTIL = "needed_until"
_IN_USE = "replaced"


class Publisher:
    def __init__(self, file: StoreFile, check_lock: Callable[[], object]) -> None:
        self.file = file
        self.check_lock = check_lock
        self.feast = open_store(file)
        self.online = online_store(file, self.feast)
        self.snapshots = Snapshots(file.snapshots)
        # Loaded by this publisher, and about to be served.
        self._prepared: set[str] = set()
        if file.is_local:
            self._follow_move()

    @property
    def unmigrated_champions(self) -> list[int]:
        """The served version and those that it replaced, until the first switch by this ugl."""
        return self._versions(_OLD_CHAMPIONS)

    @property
    def pinned(self) -> list[int]:
        return self._versions(_PINNED)

    def served(self) -> Snapshot | None:
        stable = self._services().get(STABLE_SERVICE)
        return Snapshot(version_of(stable), published_as_of(stable)) if stable else None

    def prepare(self, version: int, config: ServingConfig) -> FeatureView:
        """A view that holds the version's newest snapshot and was read back. No reader sees it yet."""
        if not (stored := self.snapshots.find(version)):
            raise InputError(f"Version {version} has no snapshot in {self.snapshots.location}, so it cannot be served.")
        newest = stored[-1]
        ttl = timedelta(days=config.stale_after_days)
        name = f"profile_v{version}_{self.snapshots.digest(newest)[:12]}"
        view = profile_view(name, version, newest.as_of, self.snapshots.folder(version), ttl, config.owner)
        return self._loaded(view, self.snapshots, newest, config)

    def prepare_scores(self, task: str, version: int, config: ServingConfig) -> FeatureView | None:
        """None if the version has no scores."""
        snapshots = self.snapshots.of_task(task)
        if not (stored := snapshots.find(version)):
            return None
        newest = stored[-1]
        name = f"score_v{version}_{digest(task + snapshots.digest(newest))[:12]}"
        ttl = timedelta(days=config.stale_after_days)
        view = score_view(name, task, version, newest.as_of, snapshots.folder(version), ttl, config.owner)
        return self._loaded(view, snapshots, newest, config)

    def switch_scores(self, task: str, view: FeatureView | None) -> None:
        """With no view the service goes, as it must not answer for a version that has been withdrawn."""
        self.check_lock()
        if view:
            self._keep(view)
            self._apply(score_service(task, view))
        elif score_name(task) in self._services():
            self.feast.registry.delete_feature_service(score_name(task), self.feast.project)

    def _loaded(self, view: FeatureView, snapshots: Snapshots, newest: Snapshot, config: ServingConfig) -> FeatureView:
        name = view.name
        users = snapshots.count(newest)
        if name in self._views_in_use() and self.online.reads_back(view, snapshots.batches(newest), users):
            return view
        self.retire(config)
        self._prepared.add(name)
        if name not in (known.name for known in self._views()):
            self.feast.apply([user_entity(), view])
        self.online.load(view, snapshots.batches(newest), users)
        if not self.online.reads_back(view, snapshots.batches(newest), users):
            raise UglError(
                f"The online store did not return what was written for version {newest.version}, "
                "so nothing was switched. "
                "Was it restarted, or is it evicting keys?"
            )
        return view

    def pin(self, view: FeatureView) -> None:
        self.check_lock()
        self._keep(view)
        self._apply(profile_service(pinned_name(version_of(view)), view))

    def _keep(self, view: FeatureView) -> None:
        view.tags[_NEEDED_UNTIL] = _IN_USE
        self.feast.registry.apply_feature_view(view, self.feast.project)
        self._prepared.discard(view.name)

    def switch(self, view: FeatureView, config: ServingConfig, needed: Container[int] = ()) -> None:
        """The last write moves the stable name and its list of pinned versions at once. `needed` ones stay pinned."""
        latest = list(dict.fromkeys([version_of(view), *self.pinned]))
        pinned = [version for place, version in enumerate(latest) if place < config.keep_versions or version in needed]
        self.pin(view)
        self._apply(profile_service(STABLE_SERVICE, view, **{_PINNED: " ".join(map(str, pinned))}))

    def retire(self, config: ServingConfig) -> None:
        """Removes the pinned names that are no longer kept, and views that no reader can still be using."""
        self.check_lock()
        registry = self.feast.registry
        project = self.feast.project
        now = datetime.now(UTC)
        profiles = {name for name, service in self._services().items() if not task_of(service)}
        for name in profiles - {STABLE_SERVICE, *map(pinned_name, self.pinned)}:
            log.info("Retiring %s.", name)
            registry.delete_feature_service(name, project)
        in_use = self._views_in_use() | self._prepared
        unused = [view for view in self._views() if view.name not in in_use]
        just_replaced = [view for view in unused if view.tags.get(_NEEDED_UNTIL) == _IN_USE]
        # Readers of a registry file see a switch at once, so a refreshed version needs only its last load.
        refreshed = [view for view in just_replaced if task_of(view) or version_of(view) in self.pinned]
        superseded = {task_of(view) or version_of(view) for view in refreshed if self.file.registry_file}
        for view in unused:
            is_spare = (task_of(view) or version_of(view)) in superseded and view.tags.get(_NEEDED_UNTIL) != _IN_USE
            if view.tags.get(_NEEDED_UNTIL) == _IN_USE:
                view.tags[_NEEDED_UNTIL] = (now + timedelta(minutes=config.grace_minutes)).isoformat()
                registry.apply_feature_view(view, project)
            if is_spare or _NEEDED_UNTIL not in view.tags or datetime.fromisoformat(view.tags[_NEEDED_UNTIL]) <= now:
                self.online.drop(view)
                registry.delete_feature_view(view.name, project)
        sources = {view.batch_source.name for view in self.feast.list_feature_views() if view.batch_source}
        for source in self.feast.list_data_sources():
            if is_ours(source) and source.name not in sources:
                registry.delete_data_source(source.name, project)

    def erase(self, users: list[str]) -> set[str]:
        """Returns those of the users that a snapshot held."""
        self.snapshots.bar(users)
        self.online.erase(self._views(), users)
        for task in self.snapshots.tasks():
            self.snapshots.of_task(task).remove(users)
        return self.snapshots.remove(users)

    def _follow_move(self) -> None:
        """Feast reads absolute paths, so in a copied or moved home its history would come from the old folder."""
        for view in self._views():
            source = view.batch_source
            snapshots = self.snapshots.of_task(task) if (task := task_of(view)) else self.snapshots
            if isinstance(source, FileSource) and source.path != (here := snapshots.folder(version_of(view))):
                source.file_options.uri = here
                self.feast.registry.apply_data_source(source, self.feast.project)
                self.feast.registry.apply_feature_view(view, self.feast.project)

    def _apply(self, service: FeatureService) -> None:
        self.feast.registry.apply_feature_service(service, self.feast.project)

    def _services(self) -> dict[str, FeatureService]:
        return {service.name: service for service in self.feast.list_feature_services() if is_ours(service)}

    def _views(self) -> list[FeatureView]:
        return [view for view in self.feast.list_feature_views() if is_ours(view)]

    def _views_in_use(self) -> set[str]:
        """By any service, other teams' too."""
        services = self.feast.list_feature_services()
        return {projection.name for service in services for projection in service.feature_view_projections}

    def _versions(self, tag: str) -> list[int]:
        stable = self._services().get(STABLE_SERVICE)
        return [int(version) for version in stable.tags.get(tag, "").split()] if stable else []


@contextmanager
def publishing() -> Iterator[Publisher]:
    """The registry is read only once the lock is held, so it is never out of date."""
    file = StoreFile.find_or_create()
    with failures_explained(file), writer_lock(file) as check_lock:
        yield Publisher(file, check_lock)


def check_stores(file: StoreFile) -> None:
    with failures_explained(file):
        feast = open_store(file)
        feast.list_feature_services()
        online_store(file, feast).check()
        Snapshots(file.snapshots).check()
