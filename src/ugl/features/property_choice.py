"""Which further columns of the events a model reads, and as what."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import EventLog
from ugl.data.reading.columns import snake_case
from ugl.data.reading.values import as_numbers, first_match, is_code, matching
from ugl.features.hindsight import Hindsight
from ugl.features.properties import AMBIGUOUS, COMMA, Property, coded_values, folded_values

MAX_PROPERTIES = 12
MAX_VALUES = 12
MIN_COVERED = 0.25  # of a category's events, by its commonest values
MIN_EVENTS = 5
MAX_STRAY_SHARE = 0.02
CLOCK_CORRELATION = 0.98
CLOCK_EVENTS = 50_000
MIN_VARYING_USERS = 0.05
DATE_OR_TIME = r"^(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d)"
MAX_EXPLAINED = 0.05
# A value that changes may honestly tell much, as a level or a balance does.
MAX_EXPLAINED_IF_VARYING = 0.25
HINDSIGHT = "it foretells users' later events, as if filled in afterwards; to trust it, list it in input.properties"


def find_properties(past: EventLog, chosen: Sequence[str] | None = None) -> tuple[list[Property], list[str]]:
    """Those worth reading, and notes on them. Those that the user has `chosen` are trusted to be known in time."""
    usable = []
    left_out = []
    # The log may have more, for the sake of a champion.
    names = [name for name in past.properties if chosen is None or name in map(snake_case, chosen)]
    hindsight = cache(lambda: Hindsight.late_in(past.user, past.ts))
    # Numbers first, and then by how many events have them.
    for name in sorted(names, key=lambda name: pa.array(past.properties[name]).null_count):
        found = _described(past, name)
        if isinstance(found, str):
            left_out.append(f"{name} ({found})")
        elif chosen is None and _is_filled_in_afterwards(past, found, hindsight()):
            left_out.append(f"{name} ({HINDSIGHT})")
        else:
            usable.append(found.as_in(past))
    usable.sort(key=lambda each: each.values is not None)
    left_out += [f"{each.name} (past the limit of {MAX_PROPERTIES})" for each in usable[MAX_PROPERTIES:]]
    usable = usable[:MAX_PROPERTIES]
    lists = {"Event properties": list(map(str, usable)), "Columns of the events that are not used": left_out}
    return usable, [f"{title}: {', '.join(listed)}." for title, listed in lists.items() if listed]


def _described(past: EventLog, name: str) -> Property | str:
    """Or why the column is of no use."""
    names, codes = coded_values(past.properties[name])
    counts = np.bincount(codes, minlength=len(names))
    if np.count_nonzero(counts) < 2:
        return "it never changes"
    if example := first_match(names, AMBIGUOUS):
        return f"it has {example}, {COMMA}"
    numbers, is_stray = as_numbers(names)
    if is_code(name) or counts[is_stray].sum() >= MAX_STRAY_SHARE * counts[np.isfinite(numbers)].sum():
        return _category(name, names[:-1], counts[:-1], _is_shared(codes, past.user, len(names))[:-1])
    is_given = np.isfinite(numbers[codes])
    if _rise_together(numbers[codes][is_given], past.ts[is_given]):
        return "it follows the clock"
    return Property(name=name, values=None)


def _is_shared(codes: np.ndarray, user: np.ndarray, values: int) -> np.ndarray:
    """Marks the values that several users have. One user's own, such as an address, would name them in the model."""
    someone = np.zeros(values, user.dtype)
    someone[codes] = user
    return np.bincount(codes[someone[codes] != user], minlength=values) > 0


def _category(name: str, values: pa.Array, counts: np.ndarray, is_shared: np.ndarray) -> Property | str:
    if counts[np.asarray(matching(values, DATE_OR_TIME).is_valid())].sum() > counts.sum() / 2:
        return "it holds times"
    spellings = pa.table({"value": folded_values(values), "events": counts}).filter(is_shared)
    totals = spellings.group_by("value").aggregate([("events", "sum")]).filter(pc.field("events_sum") >= MIN_EVENTS)
    commonest = totals.sort_by([("events_sum", "descending"), ("value", "ascending")])[:MAX_VALUES]
    if commonest["events_sum"].to_numpy().sum() < MIN_COVERED * counts.sum():
        return "it has too many values"
    return Property(name=name, values=commonest["value"].to_pylist())


def _rise_together(numbers: np.ndarray, ts: np.ndarray) -> bool:
    ranks = [np.sort(each).searchsorted(each[:: len(each) // CLOCK_EVENTS + 1]) for each in (numbers, ts)]
    return bool(all(map(np.ptp, ranks)) and abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > CLOCK_CORRELATION)


def _is_filled_in_afterwards(past: EventLog, found: Property, hindsight: Hindsight) -> bool:
    """An export may copy each user's present state onto all of their events, or count down to their last."""
    values = found.read(past)
    is_given = np.isfinite(values)
    user = past.user[is_given]
    is_repeat = user[1:] == user[:-1]
    varying = np.unique(user[1:][is_repeat & (np.diff(values[is_given]) != 0)])
    is_fixed = len(varying) < MIN_VARYING_USERS * len(np.unique(user[1:][is_repeat]))
    given = hindsight.events.where(is_given[hindsight.events.event])
    latest = given.back(values[given.event])
    latest = latest if found.values is None else np.nan_to_num(latest, nan=-1).astype(int)
    return hindsight.explained(latest) > (MAX_EXPLAINED if is_fixed else MAX_EXPLAINED_IF_VARYING)
