"""How far a log has moved from the one that an encoder was trained on."""

from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ugl.schema.profile import STAGES
from ugl.schema.serving import Drift

WINDOW = timedelta(days=14)
MAX_VOLUME_FACTOR = 2
MAX_UNKNOWN_SHARE = 0.2
MAX_STAGE_SHIFT = 0.2


def recent(events: pa.Table, as_of: datetime) -> pa.Table:
    """A long past would hide any change."""
    return events.filter((pc.field("ts") >= as_of - WINDOW) & (pc.field("ts") < as_of))


def describe_log(recent_events: float, profiles: pa.Table) -> dict[str, Any]:
    """What a bundle keeps as its `reference`."""
    days = max(1, min(WINDOW.days, pc.max(profiles["tenure_days"]).as_py() or 0))
    stages = {stage: pc.mean(pc.equal(profiles["stage"], stage)).as_py() or 0.0 for stage in STAGES}
    return {"events_per_day": recent_events / days, "stage_mix": stages}


def measure_drift(now: dict[str, Any], reference: dict[str, Any], unknown_item_share: float) -> Drift:
    volume = now["events_per_day"] / max(reference["events_per_day"], 1 / WINDOW.days)
    shift = sum(abs(now["stage_mix"][stage] - reference["stage_mix"].get(stage, 0)) for stage in STAGES) / 2
    warnings = []
    if not 1 / MAX_VOLUME_FACTOR <= volume <= MAX_VOLUME_FACTOR:
        warnings.append("The volume is far from training's: is the log complete, and free of repeats?")
    if unknown_item_share > MAX_UNKNOWN_SHARE:
        warnings.append("Many recent events are on items that the encoder does not know: retrain with `ugl run`.")
    if shift > MAX_STAGE_SHIFT:
        warnings.append("The mix of lifecycle stages is far from training's.")
    return Drift(
        volume_ratio=volume,
        unknown_item_share=unknown_item_share,
        stage_shift=shift,
        stage_mix=now["stage_mix"],
        training_stage_mix=reference["stage_mix"],
        warnings=warnings,
    )
