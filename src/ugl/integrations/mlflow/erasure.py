"""Removes users from the scorers in MLflow: from their state, and from the bundles that ugl 0.1 wrote."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ugl.data.erased import id_hashes, without_erased
from ugl.data.stored import load_table
from ugl.encoding.bundle import BundleInfo
from ugl.features.matrix import FeatureSpec
from ugl.integrations.mlflow.registry import DIGEST_TAG, ERASURE_TAG, Registry, model_files
from ugl.integrations.mlflow.store import EXPERIMENT
from ugl.runtime.digest import digest
from ugl.runtime.storage import atomic_write
from ugl.schema.models import DEFAULT_TASK, Model
from ugl.scoring.state import STATE, USERS, erase_from, without_ranges

MODEL_FILES = model_files(Model(DEFAULT_TASK))


def erase_from_scorers(registry: Registry, erased: Collection[bytes]) -> None:
    """Every run's, registered or not. `erased` are all that have ever been, so a repeat finishes an earlier attempt."""
    store = registry.store
    if not store.exists:
        return
    stamp = digest(b"".join(sorted(erased)).hex())[:12]
    versions = {
        version.run_id: (model, version) for model in registry.scorers() for version in registry.versions(model)
    }
    with store.failures_explained(), store.lock():
        for run_id in {*versions, *_runs(registry)}:
            tags = {ERASURE_TAG: stamp}
            with _rewriting(registry, run_id) as folder:
                erase_from(folder / STATE, erased)
                if (folder / "scorer" / USERS).exists():
                    _erase_from_bundle(folder / "scorer", erased)
                    tags[DIGEST_TAG] = digest(folder / "scorer")
            for name, value in tags.items() if run_id in versions else ():
                model, version = versions[run_id]
                store.client.set_model_version_tag(model.name, str(version.number), name, value)


def _runs(registry: Registry) -> Iterator[str]:
    from mlflow.entities import ViewType

    client = registry.store.client
    experiment = client.get_experiment_by_name(EXPERIMENT)
    token = None
    while experiment:
        page = client.search_runs([experiment.experiment_id], run_view_type=ViewType.ALL, page_token=token)
        yield from (run.info.run_id for run in page if "mlflow.parentRunId" not in run.data.tags)
        if not (token := page.token):
            return


@contextmanager
def _rewriting(registry: Registry, run_id: str) -> Iterator[Path]:
    """A run's scorer files on this disk. From a server, those that may hold users; what changes is sent back."""
    store = registry.store
    if not store.is_server:
        yield store.artifacts / run_id / "artifacts" / MODEL_FILES
        return
    with TemporaryDirectory() as scratch:
        folders = [each.path for each in store.client.list_artifacts(run_id, MODEL_FILES)]
        for folder in [folder for folder in folders if folder.endswith(STATE)] or folders:
            store.client.download_artifacts(run_id, folder, scratch)
        before = {path: digest(path) for path in Path(scratch).rglob("*") if path.is_file()}
        yield Path(scratch, MODEL_FILES)
        # The user table goes last, as a repeat needs it to find a user's values elsewhere.
        for path in sorted(before, key=lambda path: path.name == USERS):
            if digest(path) != before[path]:
                store.client.log_artifact(run_id, str(path), str(path.parent.relative_to(scratch)))


def _erase_from_bundle(bundle: Path, erased: Collection[bytes]) -> None:
    """It has the whole user table, and may list one user's value, such as an address, as a category."""
    users = load_table(bundle / USERS)
    assert users is not None
    others = without_erased(users, erased)
    spec = json.loads((bundle / FeatureSpec.file_name).read_bytes())
    is_changed = False
    for extra in spec["extras"]:
        values = extra["values"] or []
        own = {value for value, hashed in zip(values, id_hashes(values), strict=True) if hashed in erased}
        if extra["table"] == "users" and values:
            own = set(values) & set(users[extra["name"]].to_pylist()) - set(others[extra["name"]].to_pylist())
        if own and extra["name"] != "item_id":
            extra["values"] = [f"erased {place}" if value in own else value for place, value in enumerate(values)]
            is_changed = True
    if is_changed:
        _write_json(spec, bundle / FeatureSpec.file_name)
    forests = sorted(path.name for path in bundle.glob("member-*.json"))
    for name in forests:
        _write_json(list(map(without_ranges, json.loads((bundle / name).read_bytes()))), bundle / name)
    erase_from(bundle, erased)
    label = json.loads((bundle / BundleInfo.file_name).read_bytes())
    files = label["files"] | {name: digest(bundle / name) for name in (USERS, FeatureSpec.file_name, *forests)}
    if files != label["files"]:
        _write_json(label | {"files": files}, bundle / BundleInfo.file_name)


def _write_json(content: dict | list, path: Path) -> None:
    with atomic_write(path) as draft:
        Path(draft).write_text(json.dumps(content, indent=1), encoding="utf-8")
