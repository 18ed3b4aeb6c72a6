"""Logs a task's run to MLflow and registers its scorer. Moving a champion is left to `publish`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.report.standing import REPORT, copy_report
from ugl.integrations.mlflow.notes import description
from ugl.integrations.mlflow.registry import ENCODER_TAG, SAME_RUN_TAG, Registry, model_files
from ugl.integrations.mlflow.runs import RunLog
from ugl.integrations.pyfunc import save_model
from ugl.integrations.served import erased_users
from ugl.runtime.digest import digest
from ugl.schema.evaluation import Evaluation, Registered, Registration
from ugl.schema.models import ENCODER, Model
from ugl.schema.results import Origin, Results
from ugl.scoring.state import STATE, erase_from
from ugl.scoring.top_items.ranker import TOP_ITEMS
from ugl.steps.encoders import encoder_bundle
from ugl.steps.scorer import BUNDLE


def register(
    data: Dataset,
    config: Config,
    chosen: Path | None,
    scorer: Path,
    evaluation: Path,
    earlier: Path | None,
    out: Path,
    ranker: Path | None = None,
) -> None:
    """Each task adds to the `earlier` one's record. The main task's run also holds the new encoder."""
    verdict = Evaluation.read(evaluation)
    manifest = data.manifest
    registration = Registration.read(earlier) if earlier else None
    model = Model(data.task.name)
    bundles = {model: scorer / BUNDLE}
    if verdict.encoder and not registration:
        bundles[ENCODER] = encoder_bundle(data, chosen)
    digests = {each: digest(bundle) for each, bundle in bundles.items()}
    # Equal inputs give an equal key, which is how a retry finds its own run and versions.
    key = digest(f"{manifest.fingerprint}{config.model_dump_json()}{list(digests.values())}")

    registry = Registry()
    store = registry.store
    with store.failures_explained(), store.lock():
        run = RunLog(store, key, data.task.name, Origin.read(data.folder).started)
        if not run.finished:
            run.log_models(data, config, verdict, Results.read(evaluation).models)
        # A finished run may be serving, so its files are written again only to mend them.
        for each, bundle in bundles.items():
            known = [version.number for version in registry.versions(each) if version.run_id == run.run_id]
            if not (run.finished and known and registry.is_intact(each, known[0])):
                with TemporaryDirectory() as models:
                    save_model(each.kind, bundle, data.labels.column_names, Path(models, each.kind))
                    erase_from(Path(models, model_files(each), STATE), erased_users())  # since the log was read
                    if each == ENCODER and ranker and any(ranker.glob("*")):
                        shutil.copytree(ranker, Path(models, model_files(each), TOP_ITEMS))
                    store.client.log_artifacts(run.run_id, models)

        if verdict.encoder and not registration:
            version = registry.add(ENCODER, run.parent, digests[ENCODER], description=description(ENCODER, verdict))
            encoder = Registered(run_id=run.run_id, run_url=run.url, version=version, decision=verdict.encoder.decision)
            registration = Registration(encoder_version=version, encoder=encoder)
        elif not registration:
            assert manifest.encoder
            registration = Registration(encoder_version=manifest.encoder.version)
        tags = {ENCODER_TAG: str(registration.encoder_version), SAME_RUN_TAG: str(not manifest.encoder).lower()}
        version = registry.add(model, run.parent, digests[model], tags, description(model, verdict))
        added = Registered(run_id=run.run_id, run_url=run.url, version=version, decision=verdict.decision)
        registration = registration.model_copy(update={"scorers": registration.scorers | {data.task.name: added}})
        with TemporaryDirectory() as files:
            shutil.copytree(evaluation, files, dirs_exist_ok=True)
            copy_report(evaluation, registration, data.task.name, Path(files, REPORT))
            store.client.log_artifacts(run.run_id, files)
        run.finish(verdict, version, manifest.as_of)
    registration.write(out)
