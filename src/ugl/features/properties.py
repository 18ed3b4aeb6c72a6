"""Event properties, such as an amount or a device: which of them a model reads, and its counts of them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ugl.data.log import EventLog, Rows, positions
from ugl.data.reading.columns import snake_case
from ugl.data.reading.values import as_numbers, first_match, is_code, matching
from ugl.data.shards.shard import used_names
from ugl.features.counts import Columns, active_days
from ugl.features.hindsight import knows_the_future
from ugl.features.timelines import Timelines, own_events
from ugl.schema.errors import InputError
from ugl.schema.time import DAY

MAX_PROPERTIES = 12
MAX_VALUES = 12
MIN_COVERED = 0.25  # of a category's events, by its commonest values
MIN_EVENTS = 5
MAX_STRAY_SHARE = 0.02
FEW_STRAYS = 10
MAX_NUMBER = 1e15
CLOCK_CORRELATION = 0.98
CLOCK_EVENTS = 50_000
MIN_VARYING_USERS = 0.05
AMBIGUOUS = r"^-?\d{1,3},\d{3}$"
COMMA = "whose comma may or may not be a decimal one"
DATE_OR_TIME = r"^(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d)"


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

    def read(self, log: EventLog) -> np.ndarray:
        """For each event: its number or NaN; or its value's place in `values`, or -1."""
        if self.name not in log.properties and len(log):
            raise InputError(
                f"The model was trained with the event property {self.name!r}, which the events lack. "
                "Add a column of that name, or train without it by listing the others in input.properties."
            )
        names, codes = _coded(log.properties.get(self.name, pa.array([], pa.string())))
        if self.values is not None:
            return positions(_folded(names), pa.array(self.values, pa.string()))[codes]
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
        return pa.table({"action": log.actions, "events": events, "given": given}), float(np.median(sizes)) if len(
            sizes
        ) else 0

    def as_in(self, past: EventLog) -> Self:
        by_action, scale = self.usage(past)
        shares = {row["action"]: row["given"] / row["events"] for row in by_action.to_pylist() if row["given"]}
        return self.model_copy(update={"shares": shares, "scale": scale})


def _folded(values: pa.Array) -> pa.Array:
    """Exports disagree on case, and a spreadsheet drops a code's leading zeros."""
    return pc.replace_substring_regex(pc.utf8_lower(values), r"^0+(\d+)$", r"\1")


def _coded(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values with a null at the end, and a code for each event."""
    used = used_names(column)
    names = pa.concat_arrays([used.dictionary, pa.nulls(1, pa.string())])
    return names, np.asarray(used.indices.fill_null(len(used.dictionary)))


def find_properties(past: EventLog, chosen: Sequence[str] | None = None) -> tuple[list[Property], list[str]]:
    """Those worth reading, and a note on them. Those that the user has `chosen` are trusted to be known in time."""
    usable = []
    left_out = []
    # The log may have more, for the sake of a champion.
    names = [name for name in past.properties if chosen is None or name in map(snake_case, chosen)]
    # Numbers first, and then by how many events have them.
    for name in sorted(names, key=lambda name: past.properties[name].null_count):
        found = _described(past, name)
        if isinstance(found, Property) and chosen is None and _is_filled_in_afterwards(past, found):
            found = (
                "it is fixed for each user and foretells their later events; to trust it, list it in input.properties"
            )
        if isinstance(found, Property):
            usable.append(found.as_in(past))
        else:
            left_out.append(f"{name} ({found})")
    usable.sort(key=lambda each: each.values is not None)
    left_out += [f"{each.name} (past the limit of {MAX_PROPERTIES})" for each in usable[MAX_PROPERTIES:]]
    usable = usable[:MAX_PROPERTIES]
    lists = {"Event properties": list(map(str, usable)), "Columns of the events that are not used": left_out}
    return usable, [f"{title}: {', '.join(listed)}." for title, listed in lists.items() if listed]


def _described(past: EventLog, name: str) -> Property | str:
    """Or why the column is of no use."""
    names, codes = _coded(past.properties[name])
    counts = np.bincount(codes, minlength=len(names))
    if np.count_nonzero(counts) < 2:
        return "it never changes"
    if example := first_match(names, AMBIGUOUS):
        return f"it has {example}, {COMMA}"
    numbers, is_stray = as_numbers(names)
    if not is_code(name) and counts[is_stray].sum() < MAX_STRAY_SHARE * counts[np.isfinite(numbers)].sum():
        given = np.isfinite(numbers[codes])
        return (
            "it follows the clock"
            if _follows(numbers[codes][given], past.ts[given])
            else Property(name=name, values=None)
        )
    if counts[np.asarray(matching(names, DATE_OR_TIME).is_valid())].sum() > counts[:-1].sum() / 2:
        return "it holds times"
    ranked = (
        pa.table({"value": _folded(names[:-1]), "events": counts[:-1]}).group_by("value").aggregate([("events", "sum")])
    )
    ranked = ranked.rename_columns({"events_sum": "events"}).filter(pc.field("events") >= MIN_EVENTS)
    ranked = ranked.sort_by([("events", "descending"), ("value", "ascending")])[:MAX_VALUES]
    if ranked["events"].to_numpy().sum() < MIN_COVERED * counts[:-1].sum():
        return "it has too many values"
    return Property(name=name, values=ranked["value"].to_pylist())


def _follows(numbers: np.ndarray, ts: np.ndarray) -> bool:
    ranks = [np.sort(each).searchsorted(each[:: len(each) // CLOCK_EVENTS + 1]) for each in (numbers, ts)]
    return bool(all(map(np.ptp, ranks)) and abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > CLOCK_CORRELATION)


def _is_filled_in_afterwards(past: EventLog, found: Property) -> bool:
    """An export may copy each user's present state onto all of their events."""
    values = found.read(past)
    given = np.flatnonzero(np.isfinite(values))
    values = values[given]
    user = past.user[given]
    is_repeat = user[1:] == user[:-1]
    varying = np.unique(user[1:][is_repeat & (values[1:] != values[:-1])])
    if len(varying) >= MIN_VARYING_USERS * len(np.unique(user[1:][is_repeat])):
        return False
    of_user = np.full(len(past.users), np.nan if found.values is None else -1)
    of_user[user] = values
    return knows_the_future(past, of_user)


def property_counts(log: EventLog, rows: Rows, properties: Sequence[Property]) -> Columns:
    """Of the user's own events. Nothing here depends on the order of events at one time."""
    if not properties:
        return
    events = own_events(log, Rows(rows.user, rows.ts))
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
