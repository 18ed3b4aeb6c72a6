"""Test AUC on parts of the rows: head and tail items, and users by lifecycle stage."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.shards.shard import tally
from ugl.evaluation.scoreboard import Scoreboard
from ugl.lifecycle.profile import profile_rows
from ugl.schema.profile import STAGES
from ugl.schema.results import TaskSplit

HEAD_SHARE = 0.8
FEWEST = 10  # rows of each class


@dataclass(frozen=True)
class Slice:
    name: str
    rows: int
    positive_share: float | None
    aucs: dict[str, float | None]
    is_amount: bool

    @property
    def is_large_enough(self) -> bool:
        share = self.positive_share or 0
        return round(self.rows * (share if self.is_amount else min(share, 1 - share))) >= FEWEST


def slices(board: Scoreboard, task: TaskSplit, events: pa.Table) -> list[Slice]:
    return [
        Slice(
            name=name,
            rows=int(kept.sum()),
            positive_share=float((board.y[kept] > 0).mean()) if kept.any() else None,
            aucs={model: board.quality(model, kept) for model in board.headliners},
            is_amount=board.task.is_amount,
        )
        for name, kept in (*_by_item(board, task, events), *_by_stage(board, events))
    ]


def _by_item(board: Scoreboard, task: TaskSplit, events: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
    """The head is the fewest items that hold HEAD_SHARE of the events before the test period."""
    if task.definition.has_item:
        counted = tally([events["item_id"].filter(pc.less(events["ts"], task.test_start))], "item_id")
        counts = counted["events"].to_numpy()
        ranked = np.argsort(-counts, kind="stable")
        head = ranked[: np.searchsorted(counts[ranked].cumsum(), HEAD_SHARE * counts.sum()) + 1]
        in_head = pc.is_in(board.rows["item_id"], counted["item_id"].take(head)).to_numpy()
        yield "Head items", in_head
        yield "Tail items", ~in_head


def _by_stage(board: Scoreboard, events: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
    stages = profile_rows(events, board.rows, board.config.lifecycle)["stage"]
    for stage in STAGES:
        yield f"{stage.capitalize()} users", pc.equal(stages, stage).to_numpy()
