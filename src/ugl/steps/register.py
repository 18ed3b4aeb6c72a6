"""Logs a task's run to MLflow and registers its scorer. Moving a champion is left to `publish`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.integrations.mlflow.registry import ENCODER_TAG, SAME_RUN_TAG, Registry
from ugl.integrations.mlflow.runs import RunLog
from ugl.integrations.pyfunc import save_model
from ugl.runtime.digest import digest
from ugl.schema.evaluation import Evaluation, Registered, Registration
from ugl.schema.models import ENCODER, Model
from ugl.schema.results import Results
from ugl.steps.encoders import encoder_bundle
from ugl.steps.scorer import BUNDLE


def register(
    data: Dataset, config: Config, chosen: Path | None, scorer: Path, evaluation: Path, earlier: Path | None, out: Path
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
        run = RunLog(store, key, name=f"{data.task.name} as of {manifest.as_of:%Y-%m-%d}")
        if not run.finished:
            run.log_models(data, config, verdict, Results.read(evaluation).models)
        # A finished run may be serving, so its files are written again only to mend them.
        for each, bundle in bundles.items():
            known = [version.number for version in registry.versions(each) if version.run_id == run.run_id]
            if not (run.finished and known and registry.is_intact(each, known[0])):
                with TemporaryDirectory() as models:
                    save_model(each.kind, bundle, data.labels.column_names, Path(models, each.kind))
                    store.client.log_artifacts(run.run_id, models)
        store.client.log_artifacts(run.run_id, str(evaluation))

        if verdict.encoder and not registration:
            version = registry.add(ENCODER, run.parent, digests[ENCODER])
            encoder = Registered(run_id=run.run_id, run_url=run.url, version=version, decision=verdict.encoder.decision)
            registration = Registration(encoder_version=version, encoder=encoder)
        elif not registration:
            assert manifest.encoder
            registration = Registration(encoder_version=manifest.encoder.version)
        tags = {ENCODER_TAG: str(registration.encoder_version), SAME_RUN_TAG: str(not manifest.encoder).lower()}
        version = registry.add(model, run.parent, digests[model], tags)
        run.finish(verdict, version)

    added = Registered(run_id=run.run_id, run_url=run.url, version=version, decision=verdict.decision)
    registration.model_copy(update={"scorers": registration.scorers | {data.task.name: added}}).write(out)
