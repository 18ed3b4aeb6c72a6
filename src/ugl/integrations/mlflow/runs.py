"""One MLflow run for each task of a pipeline run, with a child for each model that competed in it."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from mlflow.entities import Dataset as DatasetEntity
from mlflow.entities import DatasetInput, InputTag, Metric, Param, Run, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT, MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.encoding.bundle import BundleInfo
from ugl.integrations.mlflow.notes import as_markdown
from ugl.integrations.mlflow.registry import ENCODER_METRIC
from ugl.integrations.mlflow.store import EXPERIMENT, TrackingStore, ignoring
from ugl.runtime.redaction import redact
from ugl.schema.evaluation import SCORER, EncoderEvaluation, Evaluation, ModelMetrics, TopItemsEvaluation
from ugl.schema.results import ModelResult, Origin
from ugl.schema.time import micros

KEY_TAG = "ugl.key"
MAX_PARAM_LENGTH = 6000


class RunLog:
    """Writes to the run that `key` names. A second attempt finds the first one's runs and completes them."""

    def __init__(self, store: TrackingStore, key: str, name: str, started: datetime | None = None) -> None:
        self._client = store.client
        self._key = key
        self._experiment = self._experiment_id(store)
        earlier = self._client.search_runs([self._experiment], f"tags.`{KEY_TAG}` = '{key}'")
        # The parent is renamed once it has a version.
        self._earlier = {run.info.run_name if MLFLOW_PARENT_RUN_ID in run.data.tags else None: run for run in earlier}
        self._started = started or datetime.now(UTC)
        self.parent = self._run(name, {}, self._started)
        self.run_id: str = self.parent.info.run_id
        self.url = f"{store.address}/#/experiments/{self._experiment}/runs/{self.run_id}" if store.is_server else None

    @property
    def finished(self) -> bool:
        return self.parent.info.status == "FINISHED"

    def log_models(self, data: Dataset, config: Config, evaluation: Evaluation, results: list[ModelResult]) -> None:
        """The scorer's figures go on the parent run, every other model's on a child."""
        sources = Origin.read(data.folder).sources
        settings = _as_used(config, data, sources)
        shared = dict(_flattened(settings)) | {"data.fingerprint": data.manifest.fingerprint}
        described = data.task.model_dump(mode="json", include={"valid_start", "test_start"})
        described |= data.manifest.model_dump(mode="json", include={"as_of"})
        described["counts"] = data.manifest.counts | data.task.counts
        by_name = {result.name: result for result in results}
        for model in evaluation.models:
            result = by_name.get(model.name)
            params = shared | dict(_flattened({"chosen": result.chosen, "weight": result.weights} if result else {}))
            if model.name == SCORER:
                params |= dict(_flattened({"data": described, "winner": evaluation.winner}))
                metrics = (
                    _metrics(model, result)
                    + _encoder_metrics(evaluation.encoder)
                    + _top_item_metrics(evaluation.top_items)
                )
                self._log(self.parent, params, metrics, {"ugl.task": data.task.name})
                self._client.log_inputs(self.run_id, _inputs(sources, data.manifest.fingerprint))
                continue
            child = self._run(
                model.name, {MLFLOW_PARENT_RUN_ID: self.run_id}, result.started if result else self._started
            )
            if child.info.status == "RUNNING":
                note = model.failure or " ".join(result.notes if result else [])
                tags = {
                    "ugl.role": model.role,
                    "ugl.winner": model.name == evaluation.winner,
                    MLFLOW_RUN_NOTE: as_markdown(note),
                }
                self._log(child, params, _metrics(model, result), tags)
                end = _milliseconds(result.finished or result.started) if result else None
                self._client.set_terminated(child.info.run_id, "FAILED" if model.failure else "FINISHED", end)
        self._client.log_text(self.run_id, redact(json.dumps(settings, indent=1)), "config.json")

    def finish(self, evaluation: Evaluation, version: int, as_of: datetime) -> None:
        sentences = [*evaluation.sentences, *(evaluation.encoder.sentences if evaluation.encoder else [])]
        tags: dict[str, object] = {"ugl.version": version, "ugl.outcome": evaluation.decision.outcome}
        # A finished run's note may have a later history.
        tags |= (
            {}
            if self.finished
            else {MLFLOW_RUN_NOTE: "\n\n".join(["When it was trained:", *map(as_markdown, sentences)])}
        )
        self._log(self.parent, {}, [], tags)
        if not self.finished:
            self._client.update_run(self.run_id, name=f"{evaluation.task} v{version}, as of {as_of:%Y-%m-%d}")
            self._client.set_terminated(self.run_id)

    def _experiment_id(self, store: TrackingStore) -> str:
        experiment = self._client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            # A server has its own artifact root. A bare database would use the working directory.
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                return self._client.create_experiment(EXPERIMENT, None if store.is_server else store.artifacts.as_uri())
            return self._experiment_id(store)  # another machine has just made it
        if experiment.lifecycle_stage == "deleted":  # it still holds the name, and takes no runs
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _run(self, name: str, tags: dict[str, str], started: datetime) -> Run:
        earlier = self._earlier.get(name if tags else None)
        return earlier or self._client.create_run(
            self._experiment, _milliseconds(started), {KEY_TAG: self._key, **tags}, name
        )

    def _log(self, run: Run, params: Mapping[str, str], metrics: list[Metric], tags: Mapping[str, object]) -> None:
        self._client.log_batch(
            run.info.run_id,
            metrics,
            [Param(_legal(name), redact(value)[:MAX_PARAM_LENGTH]) for name, value in params.items()],
            [RunTag(name, redact(str(value))) for name, value in tags.items()],
        )


def _milliseconds(moment: datetime) -> int:
    return micros(moment) // 1000


def _as_used(config: Config, data: Dataset, sources: dict[str, list[str]]) -> dict[str, Any]:
    """The settings, with what the command line, the log and a registered encoder have decided."""
    if data.manifest.encoder:
        config = config.on_encoder(BundleInfo.read(data.encoder_folder).config)
    settings = config.model_dump(mode="json")
    files = sources | {"labels": sources.get(f"labels of {data.task.name}") or sources.get("labels", [])}
    for table in ("events", "labels", "items", "users"):
        entries = settings["input"][table]
        settings["input"] |= {table: files.get(table) or None} | ({f"{table}_entry": entries} if entries else {})
    settings["task"] |= data.task.definition.model_dump(include={"kind", "horizon_days"})
    return settings


def _inputs(sources: dict[str, list[str]], fingerprint: str) -> list[DatasetInput]:
    return [
        DatasetInput(
            DatasetEntity(
                table,
                fingerprint,
                "http" if "://" in files[0] else "local",
                json.dumps({"uri": ", ".join(files)[:MAX_PARAM_LENGTH]}),
            ),
            [InputTag(MLFLOW_DATASET_CONTEXT, "training")],
        )
        for table, files in sources.items()
    ]


def _flattened(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """`section.key`. Deeper levels stay JSON, as their keys can be any text from the log."""
    for section, entries in settings.items():
        for key, value in entries.items() if isinstance(entries, dict) else [("", entries)]:
            yield f"{section}.{key}".rstrip("."), value if isinstance(value, str) else json.dumps(value)


def _metrics(model: ModelMetrics, result: ModelResult | None) -> list[Metric]:
    finals = {name: value for name, value in model if isinstance(value, float)}
    if model.test_interval:
        metric = "test_auc" if model.test_gini is None else "test_gini"
        finals |= {f"{metric}_low": model.test_interval.low, f"{metric}_high": model.test_interval.high}
    series = {name: [(0, value)] for name, value in finals.items()}
    if result:
        series |= {f"side_valid_auc/{task}": [(0, value)] for task, value in result.side_task_auc.items()}
        series |= {f"curve/{name}": points for name, points in result.curves.items()}
    return _as_metrics(series)


def _encoder_metrics(encoder: EncoderEvaluation | None) -> list[Metric]:
    if not (encoder and encoder.probes):
        return []
    own, *controls = encoder.probes
    finals = {ENCODER_METRIC: own.auc} | {f"{ENCODER_METRIC}/{name}": auc for name, auc in own.families.items()}
    finals |= {f"control_probe_auc/{control.name}": control.auc for control in controls}
    return _as_metrics({name: [(0, value)] for name, value in finals.items()})


def _top_item_metrics(lists: TopItemsEvaluation | None) -> list[Metric]:
    return _as_metrics(
        {f"top_items_ndcg/{name}": [(0, value)] for name, value in lists or () if isinstance(value, float)}
    )


def _as_metrics(series: Mapping[str, list[tuple[int, float]]]) -> list[Metric]:
    now = time.time_ns() // 1_000_000
    return [
        Metric(_legal(name), value, now, step)
        for name, points in series.items()
        for step, value in points
        if math.isfinite(value)
    ]


def _legal(name: str) -> str:
    """MLflow allows few characters in a name, and nothing that reads as a path upwards."""
    return re.sub(r"[^\w\-. /]|(?<!\w)[./]|[./](?!\w)", "_", name)[:250]
