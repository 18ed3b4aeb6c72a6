"""The one reader: files or frames in; typed rows, and the rows that were set aside, out."""

import logging
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from ugl.config.inputs import InputConfig, InputFile
from ugl.data.erased import without_erased, without_traces
from ugl.data.reading.bad_rows import ADVICE, MANY, Reading, unreadable
from ugl.data.reading.cells import Cells, Opened
from ugl.data.reading.choice import Choice, Chooser
from ugl.data.reading.columns import EVENT_LAYOUT, Layout
from ugl.data.reading.files import File, list_files, reading
from ugl.data.reading.formats import is_slow_to_open, open_file, open_frame
from ugl.data.reading.interpret import interpret, is_empty, named
from ugl.data.reading.times import AmbiguousDatesError, check_one_order, date_orders
from ugl.runtime.redaction import redact
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError

log = logging.getLogger(__name__)
# A path, folder, glob or URI; a pandas, Polars or Arrow table; or a list of these.
TableSource = str | PathLike[str] | list[Any] | Any


def is_path(source: TableSource) -> bool:
    return isinstance(source, str | PathLike)


def each_source(source: TableSource | None) -> list[Any]:
    return [] if source is None else list(source) if isinstance(source, list | tuple) else [source]


def paths_in(source: TableSource) -> list[str]:
    return [str(each) for each in each_source(source) if is_path(each)]


class Reader:
    def __init__(self, source: TableSource, layout: Layout, config: InputConfig) -> None:
        self.source = source
        self.layout = layout
        self.config = config
        self.notes: list[str] = []
        """On events: how each kind of file was read, and who was left out."""
        self._described: set[tuple[str, ...]] = set()
        self._choices: dict[tuple[str, ...], Choice] = {}

    def check(self) -> None:
        """Quick: the first rows of the first file of each folder or glob. A key of JSON may first come much later."""
        for path in paths_in(self.source):
            if not is_slow_to_open(file := self._files(path)[0]):
                with self._open(file):
                    pass

    def read(self) -> Reading:
        parts = list(self.chunks())
        tables = [part.table for part in parts if len(part.table)] or [parts[0].table]
        return Reading(self._joined(tables), pa.concat_tables([part.set_aside for part in parts]))

    def chunks(self) -> Iterator[Reading]:
        """Nothing may be concluded before they end: only then is the share of bad rows known."""
        good = guests = 0
        set_aside = []
        for part in self._parts():
            good += len(part.table)
            guests += part.guests
            set_aside.append(part.set_aside)
            if sum(map(len, set_aside)) > max(MANY, good) and self.config.max_bad_share < 0.5:
                break  # The rest is not worth reading.
            yield part
        if not set_aside:
            raise InputError("No file was given.")
        bad = Reading(pa.table({}), pa.concat_tables(set_aside))
        if self.layout.is_asked and len(bad.set_aside):
            raise InputError(f"Every row needs an answer, but some cannot be read: {bad.reasons}.{bad.examples}")
        bad.check_share(self.config.max_bad_share, good + guests)
        if len({"item_id" in choice.columns for choice in self._choices.values()}) > 1 and self.layout is EVENT_LAYOUT:
            self.note("Only some files have an item column. If others name it differently, list both in input.columns.")
        if guests and not good:
            raise InputError(
                f"None of the {guests:,} events has a user ID. {' '.join(self.notes)}\n"
                "Map a column that has one in the config: input: {columns: {user_id: NAME}}"
            )
        if guests:
            self.note(
                f"{guests:,} events ({guests / (good + guests):.1%}) have no user ID, and are left out as guests'."
            )
        if not good and (paths := paths_in(self.source)):
            raise InputError(f"{redact(', '.join(paths))} has a header but no rows. Check the export that made it.")

    def note(self, sentence: str) -> None:
        log.info(sentence)
        self.notes.append(sentence)

    def _parts(self) -> Iterator[Reading]:
        seen = set()
        for each in each_source(self.source):
            if is_path(each):
                files = [file for file in self._files(str(each)) if file.path not in seen]
                seen |= {file.path for file in files}
                yield from self._read_siblings(files)
            else:
                form = self._form(None)
                layout = self._layout(form)
                choice, (cells,) = self._chosen(open_frame(each, layout), layout, form, {})
                yield self._interpret(cells, choice, form)

    def _read_siblings(self, files: list[File]) -> Iterator[Reading]:
        """The files of a folder were written alike, so the dates anywhere in it can settle those of a chunk."""
        order = None
        for file in files:
            form = self._form(file)
            with self._open(file) as (choice, chunks):
                for cells, filled in _as_one_file(chunks, form):
                    try:
                        yield self._interpret(cells, choice, form, filled)
                    except AmbiguousDatesError:
                        if (order := order or self._date_order([file, *files])) is None:
                            raise
                        yield self._interpret(cells, choice, form.model_copy(update={"date_order": order}), filled)

    def _date_order(self, files: list[File]) -> str | None:
        for file in files:
            with self._open(file) as (_, chunks):
                for cells in chunks:
                    if len(orders := date_orders(cells.table["ts"])) == 1:
                        return min(orders)
        return None

    def _files(self, path: str) -> list[File]:
        files = list_files(path)
        for file in files if self.layout is EVENT_LAYOUT and len(files) > 1 else ():
            if Path(file.path).name.split(".")[0] in ("labels", "items", "users"):
                raise InputError(f"{file.name} would be read as events. Name the event files alone, or use a glob.")
        return files

    @contextmanager
    def _open(self, file: File) -> Iterator[tuple[Choice, Iterator[Cells]]]:
        form = self._form(file)
        layout, from_folders = self._layout(form).split_off(file.partition)
        try:
            with open_file(file, layout, form) as opened:
                yield self._chosen(opened, layout, form, from_folders)
        except InputError as error:
            if file.is_zipped and file.name in str(error):
                error.args = (f"{error}\nTo read only some files of a zip, name them: archive.zip/FILE",)
            raise

    def _chosen(
        self, opened: Opened, layout: Layout, form: InputFile, from_folders: dict[str, str]
    ) -> tuple[Choice, Iterator[Cells]]:
        """Files with the same columns are read alike, whatever their first rows hold."""
        sample = opened.sample
        key = (form.model_dump_json(), *layout.supplied, *map(str, sample.table.schema))
        if key not in self._choices:
            with reading(sample.name):
                self._choices[key] = Chooser(sample, layout, form).choose()
        choice = self._choices[key]
        return choice, (named(cells, choice, from_folders) for cells in opened.read(choice.positions))

    def _layout(self, form: InputFile) -> Layout:
        unused = dict.fromkeys(self.config.unused if self.layout is EVENT_LAYOUT else ())
        return replace(self.layout, mapping={**form.columns, **unused}, properties=self.config.properties)

    def _interpret(self, cells: Cells, choice: Choice, form: InputFile, filled: Container[str] = ()) -> Reading:
        with reading(cells.name):
            found = interpret(cells, self.layout, form, filled, choice.has_decimal_commas)
        kind = tuple(choice.named(column) for column in self.layout.columns if column in choice.columns)
        if self.layout is EVENT_LAYOUT and kind not in self._described:
            self._described.add(kind)
            self.note(f"{cells.name}: {choice.sentence(found.time_example)}")
        erased = self.config.erased
        return replace(
            found, table=without_erased(found.table, erased), set_aside=without_traces(found.set_aside, erased)
        )

    def _form(self, file: File | None) -> InputFile:
        entry = self._entry(file)
        form = self.config.form_of(entry)
        if "ts" in self.layout.optional and "ts" not in (entry.columns if entry else ()):
            form.columns.pop("ts", None)  # The log's name for its times does not date a table of attributes.
        return form

    def _entry(self, file: File | None) -> InputFile | None:
        """A table with one entry in the config is read that way whatever its file is called today."""
        config = self.config
        if self.layout.required == ("item_id",):
            return config.items
        if self.layout.required == ("user_id",) and not self.layout.is_strict:
            return config.users
        if self.layout is not EVENT_LAYOUT:
            return config.labels
        if len(config.events) == len(each_source(self.source)) == 1:
            return config.events[0]
        entry = next((entry for entry in config.events if file and _covers(entry.path, file)), None)
        if entry or not (config.events and config.is_trained):
            return entry
        if len({each.model_dump_json(exclude={"path"}) for each in config.events}) == 1:
            return config.events[0]
        if file:
            raise InputError(
                f"The model's files were each read in their own way, and {file.name} is named like none of them: "
                f"{listing([each.path for each in config.events])}. Name it so, or give it an entry in input.events."
            )
        return None

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        for name in self.layout.optional if self.layout.keeps_others else ():
            if len({name in table.column_names for table in tables}) > 1:
                raise InputError(f"Only some of the files have the column {name}. Give it to all of them or to none.")
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The files disagree on the type of a column: {error}") from None


def _as_one_file(chunks: Iterator[Cells], form: InputFile) -> Iterator[tuple[Cells, Container[str]]]:
    """Each chunk, with the columns known to be filled. Refuses what only the whole file shows to be wrong."""
    orders: dict[str, str] = {}
    had_actions = False
    for number, cells in enumerate(chunks):
        if number or not cells.is_last:
            if not (form.date_order or form.time_format):
                check_one_order(orders := date_orders(cells.table["ts"]) | orders, f"{cells.name}: the column ts")
            has_actions = "action" in cells.table.column_names and not is_empty(cells.table["action"])
            if number and has_actions and not had_actions and not form.action:
                raise InputError(
                    f"{cells.name} has no action before row {cells.first_row:,}.{ADVICE[unreadable('action')]}"
                )
            had_actions |= has_actions
        yield cells, ("action",) if had_actions else ()


def _covers(pattern: str, file: File) -> bool:
    """Whether `pattern` is the end of the file's path, or of a folder above it."""
    path = pattern.split("://")[1].split("?")[0] if "://" in pattern else pattern
    tail = "*/" + str(Path(path).expanduser()).lstrip("/").replace("../", "")
    return any(fnmatch("/" + file.path, ending) for ending in (tail, f"{tail}/*"))
