"""The geometry of the report's charts. The template draws them as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float], padding: float = 0.05) -> Self:
        values = list(values) or [0]
        low = min(values)
        high = max(values)
        room = (high - low) * padding if high > low else abs(high) * 0.1 or 0.01
        return cls(low - room, high + room)

    def at(self, value: float, start: float = 0, end: float = 100) -> float:
        """Where `value` falls when the axis is drawn from `start` to `end`."""
        return round(start + (value - self.low) / (self.high - self.low) * (end - start), 2)

    @property
    def ticks(self) -> list[float]:
        """Three to seven round numbers."""
        rough = (self.high - self.low) / 6
        power = 10 ** math.floor(math.log10(rough))
        step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= rough)
        return [round(k * step, 12) for k in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


@dataclass(frozen=True)
class LineChart:
    series: Mapping[str, Points]
    x: Axis
    y: Axis

    @classmethod
    def fitted(cls, series: Mapping[str, Points]) -> Self:
        finite = {name: [(x, y) for x, y in points if math.isfinite(y)] for name, points in series.items()}
        points = [point for line in finite.values() for point in line]
        return cls(finite, Axis.around([0, 1, *(x for x, _ in points)], 0), Axis.around(y for _, y in points))
