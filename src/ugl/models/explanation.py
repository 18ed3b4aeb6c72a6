"""Which behaviours ADFM kept, in words."""

import numpy as np
import pyarrow as pa
import torch

from ugl.data.log import Rows
from ugl.models.adfm import Adfm
from ugl.models.encoder import ROWS_AT_ONCE
from ugl.models.vocabulary import CodedLog
from ugl.schema.time import DAY


@torch.inference_mode()
def kept_behaviours(adfm: Adfm, coded: CodedLog, rows: Rows) -> pa.Array:
    """Per row, its kept groups by falling gate, such as `login item=chess (12x, 3.0 days ago, gate 0.81)`."""
    histories, place = rows.distinct_histories()
    levels = ["item", *coded.vocabulary.levels]
    actions = coded.log.actions.to_pylist()
    values = [[*level.values.to_pylist(), "unknown"] for level in coded.levels]
    phrases: list[list[str]] = [[] for _ in range(len(histories))]
    for first in range(0, len(histories), ROWS_AT_ONCE):
        part = histories[first : first + ROWS_AT_ONCE]
        groups, gates, marked = adfm.select(coded, part)
        gate = gates.cpu().numpy()
        kept = np.flatnonzero(marked)
        level_of, history_of = np.divmod(groups.segment, len(part))
        for index in kept[np.argsort(-gate[kept], kind="stable")]:
            level = level_of[index]
            action = actions[coded.log.action[groups.event[index]]]
            phrases[first + history_of[index]].append(
                f"{action} {levels[level]}={values[level][groups.value[index]]} "
                f"({groups.count[index]}x, {groups.age[index] / DAY:.1f} days ago, gate {gate[index]:.2f})"
            )
    return pa.array(["; ".join(each) for each in phrases], pa.string()).take(place)
