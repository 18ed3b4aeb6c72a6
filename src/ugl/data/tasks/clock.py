"""When the rows of a derived task are taken, so that no outcome window is unfinished or crosses a split."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

DEFAULT_HORIZONS = (14, 7, 3, 2, 1, 0.5, 0.25, 0.125)
# A log must hold a window for each split, and some history before the first.
FEWEST_WINDOWS = 3.5
AMPLE_WINDOWS = 5
MOST_TRAIN_DATES = 24
MOST_HELD_DATES = 3
ONE_DAY = timedelta(days=1)


def in_days(days: float) -> str:
    return "1 day" if days == 1 else f"{days:.3g} days"


@dataclass(frozen=True)
class Period:
    """What a log covers."""

    start: datetime
    end: datetime

    @property
    def days(self) -> float:
        return (self.end - self.start) / ONE_DAY

    def holds(self, horizon_days: float, windows: float = FEWEST_WINDOWS) -> bool:
        return (self.end_for(horizon_days) - self.start) / ONE_DAY >= windows * horizon_days

    def end_for(self, horizon_days: float) -> datetime:
        """Windows of whole days run from midnight, and a partial last day is no part of one."""
        return self.end.replace(hour=0, minute=0, second=0, microsecond=0) if horizon_days >= 1 else self.end

    def default_horizons(self) -> list[float]:
        """Longest first."""
        return [days for days in DEFAULT_HORIZONS if self.holds(days, AMPLE_WINDOWS)]


@dataclass(frozen=True)
class Clock:
    """The two cut-offs of a task."""

    valid_start: datetime
    test_start: datetime

    @classmethod
    def fitting(cls, period: Period, horizon_days: float) -> Self:
        """The last windows are for testing, and as many before them for validation."""
        windows = min(max(round(0.15 * (period.days / horizon_days - 1)), 1), MOST_HELD_DATES)
        held = timedelta(days=windows * horizon_days)
        end = period.end_for(horizon_days)
        return cls(end - 2 * held, end - held)

    @classmethod
    def earliest(cls, clocks: list[Clock]) -> Self:
        return cls(min(clock.valid_start for clock in clocks), min(clock.test_start for clock in clocks))

    def dates(self, period: Period, horizon_days: float) -> dict[str, list[datetime]]:
        """When each split's windows open. Training windows overlap by half, which gives more rows."""
        window = timedelta(days=horizon_days)
        stride = timedelta(days=math.ceil(horizon_days / 2)) if horizon_days >= 1 else window
        train = (self.valid_start - window - step * stride for step in range(MOST_TRAIN_DATES))

        def between(start: datetime, end: datetime) -> list[datetime]:
            return [start + step * window for step in range(min((end - start) // window, MOST_HELD_DATES))]

        return {
            "train": [date for date in train if date >= period.start + window / 2],
            "valid": between(self.valid_start, min(self.test_start, period.end)),
            "test": between(self.test_start, period.end),
        }
