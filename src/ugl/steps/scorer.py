"""Joins a task's fitted members with weights from the validation rows, and seals them in one bundle."""

import math
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from ugl import __version__
from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.log import Rows
from ugl.data.resolution import retimed_rows
from ugl.data.stored import save_table
from ugl.encoding.bundle import FORMAT_VERSION, BundleInfo
from ugl.evaluation.label_sketch import LabelSketch
from ugl.features.timelines import own_events
from ugl.runtime.digest import digest
from ugl.schema.errors import UglError
from ugl.schema.evaluation import SCORER, TREES, WITHOUT_PRETRAINING
from ugl.schema.results import ModelResult
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, HOUR
from ugl.scoring.blend import Blend
from ugl.scoring.calibration import Recalibration
from ugl.scoring.encoded import Encoded
from ugl.scoring.linear import LINEAR
from ugl.scoring.members import Fitted
from ugl.scoring.reasons import drivers
from ugl.scoring.scorer import Scorer
from ugl.scoring.staleness import POPULARITY_DAYS
from ugl.scoring.state import STATE, StateInfo
from ugl.scoring.training_set import TrainingSet
from ugl.scoring.trees import SHAPES
from ugl.steps.encoders import encoder_bundle

# MLflow stores it under its own name.
BUNDLE = "bundle/scorer"
DRIVER_ROWS = 300


def scorer(
    data: Dataset,
    config: Config,
    examples: Path,
    chosen: Path | None,
    fitted: list[Path],
    control: Path | None,
    out: Path,
) -> None:
    rows = TrainingSet(data, examples)
    encoder = encoder_bundle(data, chosen)
    info = BundleInfo.read(encoder)
    if not (members := _members(config, *fitted)):
        raise UglError("No member of the scorer could be fitted. Add `encoder` or `trees` to scorer.members.")
    blended = Fitted(out / SCORER)
    blend = _blend(
        members, rows, ModelResult(name=SCORER, role="scorer", winner=info.candidate, notes=rows.notes), blended
    )

    controls = _members(config, control)
    # Only pretraining may differ, so each network needs its control.
    if controls and controls.keys() == members.keys() - {*SHAPES, LINEAR} and not data.manifest.encoder:
        _blend(
            members | controls, rows, ModelResult(name=WITHOUT_PRETRAINING, role="ablation"), Fitted(out / "ablation")
        )

    bundle = out / BUNDLE
    for part in (encoder, rows.bundle_files, *(member.bundle_files for member in members.values())):
        shutil.copytree(part, bundle, dirs_exist_ok=True)
    save_table(data.items, bundle / "items.parquet")
    blend.write(bundle)
    LabelSketch.of(data.labels.take(rows.before_test)).write(bundle)
    own = {
        "format_version": FORMAT_VERSION,
        "ugl_version": __version__,
        "cutoff": data.task.test_start,
        "encoder_sha256": digest(encoder),
        "resolution": data.manifest.resolution,
        "task_name": data.task.name,
        "task": data.task.definition,
        "properties": sorted({*info.properties, *(each.name for each in rows.spec.properties)}),
        "config": config.on_encoder(info.config),
    }
    info.model_copy(update=own).seal(bundle)
    _write_state(rows, fitted, blended, bundle.with_name(STATE))
    _add_drivers(rows, bundle, blended)


def _write_state(rows: TrainingSet, fitted: list[Path], blended: Fitted, folder: Path) -> None:
    shutil.copytree(rows.state_files, folder, dirs_exist_ok=True)
    days = next(each.result for each in Fitted.within(*fitted) if each.folder.name == TREES).chosen.get(POPULARITY_DAYS)
    data = rows.data
    end = data.manifest.last_second or data.manifest.as_of
    task = data.task.definition
    state = StateInfo(end=end, popularity_lasts=None if days is None else timedelta(days=days))
    if task.kind != "sampled_clicks":
        test = data.labels.take(rows.test)
        # A row at the log's end is timed to the start of its period, and must have the shift too.
        since = retimed_rows(pa.table({"ts": pa.array([end], TIME)}), data.manifest.resolution)["ts"][0].as_py()
        state.recalibration = Recalibration.fit(test, blended.logits[rows.test], since, task)
    if task.kind == "labels" and not task.has_item:
        state.active_within = _active_within(rows)
    state.write(folder)


def _active_within(rows: TrainingSet) -> timedelta | None:
    """None if the labels have users however long they have been idle."""
    labelled = rows.labelled.examples.rows[rows.before_test]
    idle = np.nan_to_num(own_events(rows.log, labelled).age()).max()
    days = math.ceil(idle / DAY)
    return timedelta(days=days) if 0 < idle < 0.8 * (labelled.ts.max() - np.quantile(rows.log.ts, 0.01)) else None


def _add_drivers(rows: TrainingSet, bundle: Path, blended: Fitted) -> None:
    scorer = Scorer.load(bundle)
    sample = np.sort(np.random.default_rng(0).permutation(rows.test)[:DRIVER_ROWS])
    found = drivers(
        scorer.spec, *scorer.contributions(Encoded(scorer.encoder, rows.log, rows.labelled.examples[sample]))
    )
    blended.result.model_copy(update={"drivers": found}).write(blended.folder)


def _members(config: Config, *folders: Path | None) -> dict[str, Fitted]:
    found = {member.folder.name: member for member in Fitted.within(*folders) if member.has_scores}
    return {name: found[name] for name in config.scorer.members if name in found}


def _blend(members: dict[str, Fitted], rows: TrainingSet, result: ModelResult, out: Fitted) -> Blend:
    logits = {name: member.logits for name, member in members.items()}
    valid = rows.labelled.examples.rows[rows.valid]
    # Further apart, one row's outcome is the next one's input, and a good model would look bad.
    slates = None if valid.item is None else Rows(valid.user, valid.ts // HOUR).distinct_histories()[1]
    on_valid = {name: values[rows.valid] for name, values in logits.items()}
    blend = Blend.fit(on_valid, rows.y[rows.valid], valid.user, slates, rows.target)
    blended = blend(logits)
    out.write(rows, result.model_copy(update={"weights": blend.weights}), blended[rows.valid], blended[rows.test])
    return blend
