"""Logs the run to MLflow and registers its encoder and scorer. Moving the champion is left to `publish`."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.integrations.mlflow.registry import MODELS, Registry
from ugl.integrations.mlflow.runs import RunLog
from ugl.integrations.pyfunc import save_model
from ugl.runtime.digest import digest
from ugl.schema.evaluation import Evaluation, Registration
from ugl.schema.results import ModelResult


def register(dataset: Path, results: list[Path], scorer: Path, evaluation: Path, config: Config, out: Path) -> None:
    data = Dataset(dataset)
    verdict = Evaluation.read(evaluation)
    registry = Registry()
    store = registry.store
    manifest = data.manifest
    digests = {kind: digest(scorer / kind) for kind in MODELS}
    # Equal inputs give an equal key, which is how a retry finds its own run and version.
    key = hashlib.sha256(f"{manifest.fingerprint}{config.model_dump_json()}{digests}".encode()).hexdigest()

    with store.failures_explained(), store.lock():
        run = RunLog(store, key, name=f"{manifest.task.name} as of {manifest.as_of:%Y-%m-%d}")
        if not run.finished:
            run.log_models(manifest, config, verdict, [ModelResult.read(folder) for folder in (*results, scorer)])
        # A finished run may be serving, so its files are written again only to mend them.
        if not run.finished or not registry.is_intact(registry.add_pair(run.parent, digests)):
            with TemporaryDirectory() as models:
                for kind in MODELS:
                    save_model(kind, scorer / kind, data.labels.column_names, Path(models, kind))
                store.client.log_artifacts(run.run_id, models)
        store.client.log_artifacts(run.run_id, str(evaluation))
        version = registry.add_pair(run.parent, digests)
        run.finish(verdict, version)

    Registration(
        run_id=run.run_id,
        run_url=run.url,
        version=version,
        promote=verdict.decision.promote,
        decided_against=verdict.decision.champion,
    ).write(out)
