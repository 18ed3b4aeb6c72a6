"""Which behaviours ADFM kept, in words."""

import numpy as np
import pyarrow as pa
import torch

from ugl.data.log import Rows
from ugl.data.segments import row_of
from ugl.encoding.user_encoder import HISTORIES_AT_ONCE
from ugl.encoding.vocabulary import CodedLog
from ugl.models.adfm import Adfm
from ugl.models.devices import device_of
from ugl.schema.time import DAY
from ugl.scoring.behaviours import long_history


@torch.inference_mode()
def kept_behaviours(adfm: Adfm, coded: CodedLog, rows: Rows) -> pa.Array:
    """Per row, its kept groups by falling gate, such as `login item=chess (12x, 3.0 days ago, gate 0.81)`."""
    histories, place = rows.distinct_histories()
    levels = ["item", *coded.vocabulary.levels]
    actions = coded.log.actions.to_pylist()
    values = [[*level.values.to_pylist(), "unknown"] for level in coded.levels]
    phrases: list[list[str]] = [[] for _ in range(len(histories))]
    for first in range(0, len(histories), HISTORIES_AT_ONCE):
        part = histories[first : first + HISTORIES_AT_ONCE]
        groups = long_history(coded, part, adfm.config)
        gate, is_kept = (values.cpu().numpy() for values in adfm.select(groups.on(device_of(adfm))))
        kept = np.flatnonzero(is_kept)
        level_of, history_of = np.divmod(row_of(groups.offsets), len(part))
        for index in kept[np.argsort(-gate[kept], kind="stable")]:
            level = level_of[index]
            action = actions[coded.log.action[groups.event[index]]]
            phrases[first + history_of[index]].append(
                f"{action} {levels[level]}={values[level][groups.value[index]]} "
                f"({groups.frequency[index]}x, {groups.age[index] / DAY:.1f} days ago, gate {gate[index]:.2f})"
            )
    return pa.array(["; ".join(each) for each in phrases], pa.string()).take(place)
