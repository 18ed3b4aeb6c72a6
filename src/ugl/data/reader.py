"""The one reader: files or a frame in, typed rows out, and the rows that were set aside."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatch
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import FileFormat, InputConfig, InputFile
from ugl.data import limits
from ugl.data.cells import Cells
from ugl.data.columns import DATE_PART, Layout
from ugl.data.files import File, list_files, reading
from ugl.data.formats import read_file, read_frame
from ugl.data.times import LATEST, date_orders, implausible, parse_times
from ugl.data.values import LABELS, SPLIT_NAMES, as_text, constant, parse_ids, parse_words, typed
from ugl.schema.errors import InputError
from ugl.schema.tables import EVENTS, NO_SOURCE, ONLY_ACTION, ONLY_ITEM

# A path, folder, glob or URI; a pandas, Polars or Arrow table; or a list of these.
TableSource = str | PathLike[str] | list[Any] | Any

EVENT_LAYOUT = Layout(("user_id", "ts"), ("action", "item_id", "source", "event_id"), keeps_others=False)
ROW_LAYOUT = Layout(("user_id", "ts"), ("item_id",))
LABEL_LAYOUT = Layout(("user_id", "ts", "label"), ("item_id", "split"))
ATTRIBUTE_LAYOUTS = {"item_id": Layout(("item_id",)), "user_id": Layout(("user_id",))}

SET_ASIDE = pa.schema(
    [("file", pa.string()), ("row", pa.int64()), ("reason", pa.string())]
    + [(name, pa.string()) for name in ("user_id", "action", "item_id", "ts", "source", "event_id", "label", "split")]
)
IMPLAUSIBLE = f"ts is not between {limits.FIRST_YEAR} and {limits.LAST_YEAR}"
UNREADABLE = "ts is blank or unreadable"
FAULTS = {
    "ts": UNREADABLE,
    "label": "label is not 0/1, true/false or yes/no",
    "split": "split is not train, valid or test",
}
ADVICE = {
    UNREADABLE: "For an unusual form of time, set input.time_format, such as '%d.%m.%Y %Hh%M'.",
    IMPLAUSIBLE: "Numbers are read as seconds to nanoseconds since 1970: turn day counts and offsets into dates.",
}
# So many bad rows are always few, unless they are much of the table.
FEW = 10


@dataclass(frozen=True)
class Reading:
    table: pa.Table
    set_aside: pa.Table

    @property
    def reasons(self) -> str:
        counts = Counter(self.set_aside["reason"].to_pylist())
        return "; ".join(f"{count:,} where {reason}" for reason, count in counts.most_common())

    @property
    def examples(self) -> str:
        lines = []
        for row in self.set_aside.slice(0, 3).to_pylist():
            values = ", ".join(f"{name}={row[name]!r:.50}" for name in SET_ASIDE.names[3:] if row[name] is not None)
            lines.append(f"\n  {row['file']}, row {row['row']}: {row['reason']} ({values})")
        return "".join(lines)


def read(source: TableSource, layout: Layout, config: InputConfig, known: tuple[InputFile, ...] = ()) -> Reading:
    """`known` are the config's entries for this kind of table; the first that matches a file says how to read it."""
    parts = []
    for group in _groups(source, layout, config, known):
        # The files of a folder were written alike, so one file's dates can settle another's.
        orders = date_orders(cells.table["ts"] for cells, _ in group if len(group) > 1 and "ts" in layout.required)
        for cells, form in group:
            if len(orders) == 1 and not form.date_order:
                form = form.model_copy(update={"date_order": next(iter(orders))})
            with reading(cells.name):
                part = _interpret(cells, layout, form)
            if len(part.set_aside) > FEW:
                _check_share(part, max(config.max_bad_share, 0.5), layout)
            parts.append(part)
    filled = [part.table for part in parts if len(part.table)] or [parts[0].table]
    whole = Reading(_joined(filled, layout), pa.concat_tables([part.set_aside for part in parts]))
    _check_share(whole, config.max_bad_share, layout)
    if not len(whole.table) and (paths := [str(each) for each in _each(source) if is_path(each)]):
        raise InputError(f"{_names(paths)} has a header but no rows. Check the export that made it.")
    return whole


def check_headers(source: TableSource, layout: Layout, config: InputConfig, known: tuple[InputFile, ...] = ()) -> None:
    """Quick: the first file of each folder or glob, and none of its rows."""
    for each in filter(is_path, _each(source)):
        _open(list_files(str(each))[0], str(each), layout, config, known, header_only=True)


def set_aside_rows(events: pa.Table, reason: str) -> pa.Table:
    """For rows that turn out bad only beside the whole log, when their file and row are no longer known."""
    columns = {name: as_text(events[name]) for name in events.column_names} | {"reason": pa.repeat(reason, len(events))}
    return pa.table({name: columns.get(name, pa.nulls(len(events))) for name in SET_ASIDE.names}, SET_ASIDE)


def is_path(source: TableSource) -> bool:
    return isinstance(source, str | PathLike)


def _each(source: TableSource) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No file was given.")
    return sources


def _names(paths: list[str]) -> str:
    return ", ".join(file.name for path in paths for file in list_files(path)[:1])


def _groups(
    source: TableSource, layout: Layout, config: InputConfig, known: tuple[InputFile, ...]
) -> Iterator[list[tuple[Cells, InputFile]]]:
    seen = set()
    for each in _each(source):
        if not is_path(each):
            form = _form(known[0] if len(known) == 1 else None, config)
            yield [(read_frame(each, replace(layout, mapping=form.columns)), form)]
            continue
        files = [file for file in list_files(str(each)) if file.info.path not in seen]
        seen |= {file.info.path for file in files}
        if layout is EVENT_LAYOUT and len(files) > 1:
            for file in files:
                if file.info.base_name.split(".")[0] in ("labels", "items", "users"):
                    raise InputError(f"{file.name} would be read as events. Name the event files alone, or use a glob.")
        yield [_open(file, str(each), layout, config, known) for file in files]


def _open(
    file: File, given: str, layout: Layout, config: InputConfig, known: tuple[InputFile, ...], header_only: bool = False
) -> tuple[Cells, InputFile]:
    matches = [entry for entry in known if entry.path == given or _covers(entry.path, file)]
    # There is one table of labels, items or users, so its entry applies whatever the file is called.
    form = _form(next(iter(matches if layout is EVENT_LAYOUT else known), None), config)
    return read_file(file, replace(layout, mapping=form.columns), form.encoding or "utf-8", header_only), form


def _covers(pattern: str, file: File) -> bool:
    """Whether `pattern` is the end of the file's path, or of a folder above it."""
    tail = "*/" + str(Path(pattern.split("://")[-1]).expanduser()).lstrip("/").replace("../", "")
    return any(fnmatch("/" + file.info.path, ending) for ending in (tail, f"{tail}/*"))


def _form(entry: InputFile | None, config: InputConfig) -> InputFile:
    shared = config.model_dump(include=set(FileFormat.model_fields))
    own = entry.model_dump(exclude_none=True) if entry else {"path": ""}
    return InputFile(**{**shared, **own, "columns": {**config.columns, **(entry.columns if entry else {})}})


def _interpret(cells: Cells, layout: Layout, form: InputFile) -> Reading:
    raw = _with_dates_joined(cells.table)
    is_log = layout is EVENT_LAYOUT
    stand_ins = {"item_id": ONLY_ITEM, "source": form.source or NO_SOURCE, "event_id": "", "action": form.action}
    columns, faults = {}, {}
    if cells.malformed is not None and cells.malformed.any():
        faults["the cells do not line up with the header"] = cells.malformed
    for name, column in zip(raw.column_names, raw.columns, strict=True):
        where = f"{cells.name}: the column {name}"
        if name not in layout.required + layout.optional:
            columns[name] = column
            continue
        if name == "ts":
            column = parse_times(column, form, where)
            # Asking about a far-off time is fine; having seen one is not.
            latest = datetime.max.replace(tzinfo=UTC) if layout is ROW_LAYOUT else LATEST
            if (outside := implausible(column, latest)) is not None:
                faults[IMPLAUSIBLE] = np.asarray(outside)
        elif name == "label":
            column = parse_words(column, LABELS, pa.int8())
        elif name == "split":
            column = parse_words(column, SPLIT_NAMES, pa.string())
        else:
            column = parse_ids(column, where, stand_ins.get(name) if is_log else None)
        if name in layout.optional and 0 < len(column) == column.null_count == as_text(raw[name]).null_count:
            continue  # An empty optional column is an absent one.
        if column.null_count:
            faults[FAULTS.get(name, f"{name} is blank or over {limits.ID_BYTES:,} bytes")] = np.asarray(
                column.is_null()
            )
        columns[name] = column
    if is_log:
        absent = stand_ins | {"action": form.action or ONLY_ACTION}
        columns |= {name: constant(absent[name] or "", len(raw)) for name in EVENTS.names if name not in columns}
    table = pa.table(columns)
    others = [name for name in columns if name not in layout.required + layout.optional] if cells.is_text else []
    set_aside = SET_ASIDE.empty_table()
    if faults:
        bad = reduce(np.logical_or, faults.values())
        table, set_aside = table.filter(~bad), _set_aside(cells, raw, faults, np.flatnonzero(bad))
    for name in others:
        table = table.set_column(table.column_names.index(name), name, typed(table[name]))
    return Reading(table, set_aside)


def _with_dates_joined(table: pa.Table) -> pa.Table:
    """Join a `date` column to a `time` column that holds only the time of day."""
    if DATE_PART not in table.column_names:
        return table
    clock = as_text(table["ts"])
    if not pc.any(pc.match_substring_regex(clock, r"^\d\d?:\d\d")).as_py():
        return table.rename_columns({DATE_PART: "date"})
    day = pc.replace_substring_regex(as_text(table[DATE_PART]), r"[T ]00:00:00[.0]*$", "")
    joined = pc.binary_join_element_wise(day, clock, " ")
    return table.set_column(table.column_names.index("ts"), "ts", joined).drop_columns(DATE_PART)


def _set_aside(cells: Cells, raw: pa.Table, faults: dict[str, np.ndarray], places: np.ndarray) -> pa.Table:
    text = {name: as_text(raw[name].take(places)) for name in raw.column_names if name in SET_ASIDE.names[3:]}
    reasons = pa.array(list(faults)).take(np.argmax([marked[places] for marked in faults.values()], axis=0))
    rows = {"file": pa.repeat(cells.name, len(places)), "row": places + cells.first_row, "reason": reasons}
    table = pa.table(rows | {name: text.get(name, pa.nulls(len(places))) for name in SET_ASIDE.names[3:]}, SET_ASIDE)
    if not cells.is_text:
        return table
    # A blank line holds nothing to lose.
    filled = [np.asarray(as_text(column.take(places)).is_valid()) for column in cells.table.columns]
    malformed = [] if cells.malformed is None else [cells.malformed[places]]
    return table.filter(np.any(filled + malformed, axis=0))


def _check_share(reading: Reading, share: float, layout: Layout) -> None:
    bad = len(reading.set_aside)
    rows = bad + len(reading.table)
    if layout is ROW_LAYOUT and bad:
        raise InputError(f"Every row needs an answer, but some cannot be read: {reading.reasons}.{reading.examples}")
    if bad > max(share * rows, min(FEW, rows / 3) if share else 0) or 0 < bad == rows:
        advice = ADVICE.get(Counter(reading.set_aside["reason"].to_pylist()).most_common(1)[0][0], "")
        raise InputError(
            f"{bad:,} of {rows:,} rows ({bad / rows:.1%}) are bad: {reading.reasons}.{reading.examples}\n"
            f"Fix the export, or raise input.max_bad_share to go on without them. {advice}".rstrip()
        )


def _joined(tables: list[pa.Table], layout: Layout) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    for name in layout.optional if layout.keeps_others else ():
        if len({name in table.column_names for table in tables}) > 1:
            raise InputError(f"Only some of the files have the column {name}. Give it to all of them or to none.")
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files disagree on the type of a column: {error}") from None
