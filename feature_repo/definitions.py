"""For `feast apply`, which deletes whatever a repository does not declare: declares all that ugl has published."""

import atexit
import sys
from contextlib import ExitStack
from pathlib import Path

import click
from feast import FeatureService, FeatureStore, FeatureView
from feast.utils import get_default_yaml_file_path

from ugl.feature_repo.lock import writer_lock
from ugl.feature_repo.store_file import StoreFile
from ugl.feature_repo.views import is_ours, user_entity
from ugl.schema.errors import UglError


def _published() -> dict[str, object]:
    command = click.get_current_context(silent=True)
    folder = Path.cwd()
    file = StoreFile(folder / (command.obj["FS_YAML_FILE"] if command else get_default_yaml_file_path(folder)), folder)
    # Held until Feast exits, or it would undo a publish that ended in the meantime.
    held = ExitStack()
    atexit.register(held.close)
    held.enter_context(writer_lock(file))
    store = FeatureStore(repo_path=str(folder), fs_yaml_file=file.path)
    found: list[FeatureView | FeatureService] = [*store.list_feature_views(), *store.list_feature_services()]
    return {one.name: one for one in found if is_ours(one)}


user = user_entity()
try:
    globals().update(_published())
except UglError as error:
    sys.exit(f"ugl: {error}")
