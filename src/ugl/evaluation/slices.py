"""Test AUC on parts of the rows: head and tail items, and users by lifecycle stage."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ugl.data.dataset import Dataset
from ugl.evaluation.metrics import auc
from ugl.evaluation.scoreboard import Scoreboard
from ugl.lifecycle.profile import profile_rows
from ugl.schema.profile import STAGES

HEAD_SHARE = 0.8


@dataclass(frozen=True)
class Slice:
    name: str
    rows: int
    positive_share: float | None
    aucs: dict[str, float | None]


def slices(board: Scoreboard, data: Dataset) -> list[Slice]:
    return [
        Slice(
            name=name,
            rows=int(kept.sum()),
            positive_share=float(board.y[kept].mean()) if kept.any() else None,
            aucs={model: auc(board.y[kept], board.scores[model][kept]) for model in board.headliners},
        )
        for name, kept in (*_by_item(board, data), *_by_stage(board, data))
    ]


def _by_item(board: Scoreboard, data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """The head is the fewest items that hold HEAD_SHARE of the events before the test period."""
    if data.manifest.task.has_item:
        counted = data.events["item_id"].filter(pc.less(data.events["ts"], data.manifest.test_start)).value_counts()
        counts = counted.field("counts").to_numpy()
        ranked = np.argsort(-counts, kind="stable")
        head = ranked[: np.searchsorted(counts[ranked].cumsum(), HEAD_SHARE * counts.sum()) + 1]
        in_head = pc.is_in(board.rows["item_id"], counted.field("values").take(head).cast("string")).to_numpy()
        yield "Head items", in_head
        yield "Tail items", ~in_head


def _by_stage(board: Scoreboard, data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    stages = profile_rows(data.events, board.rows, board.config.lifecycle)["stage"]
    for stage in STAGES:
        yield f"{stage.capitalize()} users", pc.equal(stages, stage).to_numpy()
