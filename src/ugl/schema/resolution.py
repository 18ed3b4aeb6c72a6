"""How finely a log is timed."""

from pydantic import BaseModel


class Grid(BaseModel):
    """Times that are all `offset` after a multiple of `period`, in microseconds."""

    period: int = 1
    offset: int = 0
    summer_time: int = 0
    """Local midnight moves by so much for part of the year."""


class CoarseEvents(BaseModel):
    source: str
    action: str
    grid: Grid


class Resolution(BaseModel):
    grid: Grid = Grid()
    """Of the whole log."""
    coarser: list[CoarseEvents] = []
    """Kinds of event that are timed less finely than the rest. Of one kind's grids, the finest is first."""
