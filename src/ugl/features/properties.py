"""Event properties, such as an amount or a device, and a model's counts of them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ugl.data.log import EventLog, Rows, positions
from ugl.data.reading.values import as_numbers, first_match
from ugl.data.shards.shard import used_names
from ugl.features.counts import Columns, active_days
from ugl.features.timelines import Timelines, own_events
from ugl.schema.errors import InputError
from ugl.schema.time import DAY

FEW_STRAYS = 10
MAX_NUMBER = 1e15
AMBIGUOUS = r"^-?\d{1,3},\d{3}$"
COMMA = "whose comma may or may not be a decimal one"


class Property(BaseModel):
    name: str
    values: list[str] | None
    """A category's commonest values; None for a number."""
    shares: dict[str, float] = {}
    """Of each action's events in training, those with a number or with one of the `values`."""
    scale: float = 0
    """The median size of the numbers in training, zeros aside."""

    def __str__(self) -> str:
        return f"{self.name} ({'number' if self.values is None else 'category'})"

    @property
    def key(self) -> str:
        """Under which a log may hold what `read` gives, in place of the text."""
        return f"{self.name} as {self.values}"

    def read(self, log: EventLog) -> np.ndarray:
        """For each event: its number or NaN; or its value's place in `values`, or -1."""
        if self.key in log.properties:
            return log.properties[self.key]
        if self.name not in log.properties and len(log):
            raise InputError(
                f"The model was trained with the event property {self.name!r}, which the events lack. "
                "Add a column of that name, or train without it by listing the others in input.properties."
            )
        return self.parse(log.properties.get(self.name, pa.array([], pa.string())))

    def parse(self, column: pa.Array) -> np.ndarray:
        names, codes = coded_values(column)
        if self.values is not None:
            return positions(folded_values(names), pa.array(self.values, pa.string()))[codes]
        numbers, is_stray = as_numbers(names)
        numbers = numbers[codes].clip(-MAX_NUMBER, MAX_NUMBER)
        if example := first_match(names, AMBIGUOUS):
            raise InputError(f"The event property {self.name!r} has {example}, {COMMA}. Write 1234 or 1.234.")
        if is_stray[codes].sum() > max(np.isfinite(numbers).sum(), FEW_STRAYS):
            raise InputError(
                f"The event property {self.name!r} held numbers in training, and now has values such as "
                f"{names.filter(is_stray)[0].as_py()!r}. Write them as plain numbers."
            )
        return numbers

    def usage(self, log: EventLog) -> tuple[pa.Table, float]:
        """For each `action`, its `events` and how many are `given` a number or a known value; and the `scale`."""
        values = self.read(log)
        is_given = np.isfinite(values) if self.values is None else values >= 0
        events, given = (np.bincount(log.action, weights, len(log.actions)) for weights in (None, is_given))
        sizes = np.abs(values[is_given & (values != 0)]) if self.values is None else []
        scale = float(np.median(sizes)) if len(sizes) else 0
        return pa.table({"action": log.actions, "events": events, "given": given}), scale

    def as_in(self, past: EventLog) -> Self:
        by_action, scale = self.usage(past)
        shares = {row["action"]: row["given"] / row["events"] for row in by_action.to_pylist() if row["given"]}
        return self.model_copy(update={"shares": shares, "scale": scale})


def folded_values(values: pa.Array) -> pa.Array:
    """Exports disagree on case, and a spreadsheet drops a code's leading zeros."""
    return pc.replace_substring_regex(pc.utf8_lower(values), r"^0+(\d+)$", r"\1")


def coded_values(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values with a null at the end, and a code for each event."""
    used = used_names(column)
    names = pa.concat_arrays([used.dictionary, pa.nulls(1, pa.string())])
    return names, np.asarray(used.indices.fill_null(len(used.dictionary)))


def property_counts(log: EventLog, events: Timelines, properties: Sequence[Property]) -> Columns:
    """Of the user's own events. Nothing here depends on the order of events at one time."""
    for each in properties:
        values = each.read(log)[events.event]
        columns = _of_numbers(events, values) if each.values is None else _of_category(events, values, each.values)
        yield from ((f"{each.name}:{name}", column) for name, column in columns)


def target_property_counts(log: EventLog, rows: Rows, properties: Sequence[Property]) -> Columns:
    """The numbers of the user's events on the row's item."""
    if not (numbers := [each for each in properties if each.values is None]):
        return
    events = own_events(log, rows)
    for each in numbers:
        values = each.read(log)[events.event]
        given = events.where(np.isfinite(values))
        values = values[np.isfinite(values)]
        yield f"item/{each.name}:sum", given.decayed(values=values)
        yield f"item/{each.name}:latest", given.mean(np.arcsinh(values), DAY)


def _of_numbers(events: Timelines, values: np.ndarray) -> Columns:
    given = events.where(np.isfinite(values))
    values = values[np.isfinite(values)]
    for half_life in (7, 30, 120, np.inf):
        yield f"sum_{half_life}d", given.decayed(half_life * DAY, values)
    yield "a_day", given.decayed(values=values) / (active_days(given).count + 1)
    yield "share", given.count / (events.count + 1)
    compressed = np.arcsinh(values)  # or one huge amount would be all that a mean tells
    means = {half_life: given.mean(compressed, half_life * DAY) for half_life in (0.1, 7, np.inf)}
    yield from ((f"mean_{half_life}d", mean) for half_life, mean in means.items())
    yield "trend", means[7] - means[np.inf]
    yield "spread", np.sqrt(np.maximum(given.mean(compressed**2, np.inf) - means[np.inf] ** 2, 0)).round(5)


def _of_category(events: Timelines, codes: np.ndarray, values: list[str]) -> Columns:
    for code, value in enumerate(values):
        for half_life in (1, np.inf):
            yield f"{value}/share_{half_life}d", events.mean(codes == code, half_life * DAY)
