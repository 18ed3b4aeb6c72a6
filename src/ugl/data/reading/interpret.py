"""From one file's cells to typed rows."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import InputFile
from ugl.data.reading.bad_rows import IMPLAUSIBLE, MALFORMED, Reading, unreadable, without_faults
from ugl.data.reading.cells import Cells
from ugl.data.reading.choice import Choice
from ugl.data.reading.columns import DATE_PART, EVENT_LAYOUT, Layout, folded
from ugl.data.reading.nesting import exploded
from ugl.data.reading.times import LATEST, dates_from_their_end, implausible, parse_times
from ugl.data.reading.values import (
    LABELS,
    SPLIT_NAMES,
    Column,
    as_european,
    as_text,
    constant,
    has_decimal_commas,
    matching,
    parse_amounts,
    parse_ids,
    parse_property,
    parse_words,
    typed,
)
from ugl.schema.tables import NO_SOURCE, ONLY_ACTION, ONLY_ITEM, PROPERTY


def named(cells: Cells, choice: Choice, from_folders: dict[str, str]) -> Cells:
    """The cells of the choice's positions, under ugl's names and with a row for each event."""
    positions = choice.positions
    members = [place for place, at in enumerate(positions) if at in choice.members]
    is_one_event = not choice.members.intersection(choice.columns.get("ts", ()))
    cells = exploded(cells, members, keeps_empty=is_one_event)
    at = dict(zip(positions, cells.table.columns, strict=True))
    for each in choice.columns["user_id"] if choice.guests else ():
        ids = parse_ids(at[each], f"{cells.name}: the column user_id").cast(pa.string())
        at[each] = pa.chunked_array([pc.if_else(pc.is_in(ids, pa.array(choice.guests)), None, ids)])
    columns = {name: pa.repeat(value, len(cells.table)) for name, value in from_folders.items()}
    columns |= {
        name: _first_filled([at[each] for each in found], name, cells.name) for name, found in choice.columns.items()
    }
    if members and is_one_event:
        # An order's revenue would otherwise count once for each of its items.
        is_first = pa.array(np.diff(np.asarray(cells.record), prepend=-1) > 0)
        for name, found in choice.columns.items():
            if name.startswith(PROPERTY) and choice.members.isdisjoint(found):
                columns[name] = pc.if_else(is_first, columns[name], None)
    if DATE_PART in columns:
        day = pc.replace_substring_regex(as_text(columns.pop(DATE_PART)), r"[T ]00:00:00[.0]*Z?$", "")
        clock = as_text(columns["ts"])
        digits = pc.replace_substring_regex(
            pc.utf8_lpad(matching(clock, r"^\d+$"), 6, "0"), r"(..)(..)(..)", r"\1:\2:\3"
        )
        columns["ts"] = pc.binary_join_element_wise(day, pc.coalesce(digits, clock), " ")
    return replace(cells, table=pa.table(columns))


def _first_filled(columns: list[pa.ChunkedArray], name: str, file: str) -> Column:
    if len(columns) == 1:
        return columns[0]
    where = f"{file}: the column {name}"
    first, *others = (partial(as_text, each) if name == "ts" else partial(parse_ids, each, where) for each in columns)
    found = first()
    for other in others:
        found = pc.coalesce(found.cast(pa.string()), other().cast(pa.string())) if found.null_count else found
    return found


def interpret(cells: Cells, layout: Layout, form: InputFile, filled: Container[str], is_european: bool) -> Reading:
    """`filled` names the columns that have values earlier in the same file."""
    raw = dict(zip(cells.table.column_names, cells.table.columns, strict=True))
    further = [name for name in raw if cells.is_text and name not in layout.columns and folded(name) not in layout.text]
    if is_european or any(has_decimal_commas(raw[name]) for name in further):
        raw |= {name: as_european(raw[name]) for name in further}
    stand_ins = {"action": form.action or ONLY_ACTION, "item_id": ONLY_ITEM, "source": form.source or NO_SOURCE}
    # An event may lack an item, as a login does. One that lacks its action, where others have theirs, is damaged.
    blanks = {**stand_ins, "action": form.action, "event_id": ""} if layout is EVENT_LAYOUT else {}
    columns = {
        name: _parse(name, column, form, cells.name, blanks.get(name)) if name in layout.columns else column
        for name, column in raw.items()
    }
    for name in set(layout.optional) & set(columns):
        if name not in filled and 0 < len(raw[name]) == columns[name].null_count and is_empty(raw[name]):
            del columns[name]  # An empty column is an absent one.
    if "ts" in layout.optional and "ts" in columns:
        columns["ts"] = dates_from_their_end(columns["ts"], raw["ts"], form)
    if layout.has_amounts:
        amounts = as_european(raw["label"]) if is_european and cells.is_text else raw["label"]
        columns["label"] = pc.coalesce(parse_amounts(amounts), columns["label"].cast(pa.float64()))
    if layout is EVENT_LAYOUT:
        columns |= {name: parse_property(column) for name, column in raw.items() if name.startswith(PROPERTY)}
        columns |= {name: constant(value, len(cells.table)) for name, value in stand_ins.items() if name not in columns}
    is_guest = None
    if layout is EVENT_LAYOUT and columns["user_id"].null_count:
        is_guest = np.asarray(as_text(raw["user_id"]).is_null()) & np.asarray(columns["ts"].is_valid())
    reading = without_faults(pa.table(columns), cells, _faults(columns, cells, layout), is_guest)
    if "ts" in columns and (first := pc.index(columns["ts"].is_valid(), True).as_py()) >= 0:
        written = as_text(raw["ts"][first : first + 1])[0]
        with suppress(OverflowError, ValueError):
            reading = replace(reading, time_example=f" ({written} is {columns['ts'][first].as_py():%F %T} UTC)")
    if not cells.is_text or layout is EVENT_LAYOUT:
        return reading
    kept = zip(reading.table.column_names, reading.table.columns, strict=True)
    return replace(reading, table=pa.table({name: typed(text) if name in further else text for name, text in kept}))


def is_empty(column: pa.ChunkedArray) -> bool:
    return all(as_text(chunk).null_count == len(chunk) for chunk in column.chunks)


def _parse(name: str, column: pa.ChunkedArray, form: InputFile, file: str, blank: str | None) -> Column:
    """Null where a value cannot be used."""
    where = f"{file}: the column {name}"
    if name == "ts":
        return parse_times(column, form, where)
    if name == "label":
        return parse_words(column, LABELS, pa.int8())
    if name == "split":
        return parse_words(column, SPLIT_NAMES, pa.string())
    return parse_ids(column, where, blank)


def _faults(columns: dict[str, Column], cells: Cells, layout: Layout) -> dict[str, np.ndarray]:
    faults = {MALFORMED: cells.malformed} if cells.malformed is not None and cells.malformed.any() else {}
    for name in layout.columns:
        if name in columns and columns[name].null_count:
            faults[unreadable(name)] = np.asarray(columns[name].is_null())
    # Asking about a far-off time is fine; having seen one is not.
    latest = datetime.max.replace(tzinfo=UTC) if layout.is_asked else LATEST
    if "ts" in layout.required and (outside := implausible(columns["ts"], latest)) is not None:
        faults[IMPLAUSIBLE] = np.asarray(outside)
    return faults
