"""The encoder's tournament: each candidate is pretrained and probed, and the winner is pretrained again on more."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.drift import WINDOW, describe_log
from ugl.evaluation.probes import Probes, effective_rank
from ugl.evaluation.side_tasks import side_task_auc
from ugl.evaluation.tournament import leader
from ugl.lifecycle.profile import profiles
from ugl.schema.errors import UglError
from ugl.schema.evaluation import SCRATCH
from ugl.schema.results import ModelResult, Results
from ugl.schema.time import micros
from ugl.steps.encoders import FINAL, FIRST
from ugl.training.loop import failing_alone
from ugl.training.pretraining import pretrain_encoder


def pretrain(data: Dataset, config: Config, candidate: str, out: Path, checkpoints: Path | None = None) -> None:
    """On the events before every task's validation rows."""
    with failing_alone(ModelResult(name=candidate, role="encoder"), out):
        encoder, result = _pretrained(data, config, candidate, data.manifest.valid_start, checkpoints)
        encoder.save(out / FIRST)
        result.write(out)


def probe(data: Dataset, pretrained: Path, earlier: Path | None, out: Path) -> None:
    """Judges a candidate frozen, on the validation period. The better of it and the `earlier` leader goes on."""
    result = ModelResult.read(pretrained)
    if not result.failure:
        result = _probed(data, UserEncoder.load(pretrained / FIRST), result)
    results = [*(Results.read(earlier).models if earlier else []), result]
    Results(models=results).write(out)
    if best := leader(results):
        source = earlier if earlier and best is not result else pretrained
        shutil.copytree(source / FIRST, out / FIRST, dirs_exist_ok=True)


def choose(data: Dataset, config: Config, tournament: Path, out: Path, checkpoints: Path | None = None) -> None:
    """Pretrains the winner up to the first test row. These are the weights that are judged and registered."""
    results = Results.read(tournament)
    results.write(out)
    manifest = data.manifest
    if winner := leader(results.models):
        first = UserEncoder.load(tournament / FIRST)
    elif SCRATCH in config.candidates:
        first, winner = _pretrained(data, config, SCRATCH, manifest.valid_start)
    else:
        raise UglError("Every candidate failed. " + " ".join(f"{each.name}: {each.failure}" for each in results.models))
    first.save(out / FIRST)
    is_later = manifest.test_start > manifest.valid_start
    final = _pretrained(data, config, winner.name, manifest.test_start, checkpoints)[0] if is_later else first
    final.save(out / FINAL)


def _pretrained(
    data: Dataset, config: Config, candidate: str, cutoff: datetime, checkpoints: Path | None = None
) -> tuple[UserEncoder, ModelResult]:
    started = datetime.now(UTC)
    log = data.population()
    past = log.before(micros(cutoff))
    encoder, result = pretrain_encoder(past, micros(cutoff), data.items, config, candidate, checkpoints=checkpoints)
    # For drift alone. As of the cutoff, a growing log would differ from itself.
    end = data.manifest.as_of
    recent_events = np.count_nonzero(log.ts >= micros(end - WINDOW)) / data.manifest.population_share
    reference = describe_log(recent_events, profiles(log, log.everyone(micros(end)), config.lifecycle))
    of_the_log = {"simulated": data.task.definition.simulated, "resolution": data.manifest.resolution}
    info = encoder.info.model_copy(update={"reference": reference, **of_the_log})
    return replace(encoder, info=info), result.model_copy(update={"started": started, "finished": datetime.now(UTC)})


def _probed(data: Dataset, encoder: UserEncoder, result: ModelResult) -> ModelResult:
    manifest = data.manifest
    end = micros(min(manifest.test_start, manifest.as_of))
    log = data.population().before(end)
    if probes := Probes.of(log, data.items, micros(manifest.valid_start), end):
        vectors = encoder.encode(encoder.coded(log), probes.rows)
        result.probe_auc = probes.metrics(result.name, probes.scores(vectors)).auc
        result.effective_rank = effective_rank(vectors)
    for task in manifest.side_tasks:
        valid_auc, _ = side_task_auc(encoder, data.read_events(), data.side_labels(task.name))
        if valid_auc is not None:
            result.side_task_auc[task.name] = valid_auc
    return result
