"""The one reader: files or frames in; typed rows, and the rows that were set aside, out."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from ugl.config.inputs import FileFormat, InputConfig, InputFile
from ugl.data.bad_rows import FEW, Reading
from ugl.data.cells import Cells
from ugl.data.columns import ATTRIBUTE_LAYOUTS, EVENT_LAYOUT, ROW_LAYOUT, Layout
from ugl.data.files import File, list_files, reading
from ugl.data.formats import read_file, read_frame
from ugl.data.interpret import interpret
from ugl.data.times import AmbiguousDatesError, date_orders
from ugl.schema.errors import InputError
from ugl.schema.redaction import redact

log = logging.getLogger(__name__)
# A path, folder, glob or URI; a pandas, Polars or Arrow table; or a list of these.
TableSource = str | PathLike[str] | list[Any] | Any


def is_path(source: TableSource) -> bool:
    return isinstance(source, str | PathLike)


def each_source(source: TableSource | None) -> list[Any]:
    return [] if source is None else list(source) if isinstance(source, list | tuple) else [source]


def paths_in(source: TableSource) -> list[str]:
    return [str(each) for each in each_source(source) if is_path(each)]


@dataclass(frozen=True)
class Reader:
    source: TableSource
    layout: Layout
    config: InputConfig

    def check(self) -> None:
        """Quick: the header of the first file of each folder or glob."""
        for path in paths_in(self.source):
            self._open(self._files(path)[0], header_only=True)

    def read(self) -> Reading:
        parts = list(self._parts())
        if not parts:
            raise InputError("No file was given.")
        tables = [part.table for part in parts if len(part.table)] or [parts[0].table]
        whole = Reading(self._joined(tables), pa.concat_tables([part.set_aside for part in parts]))
        if self.layout is ROW_LAYOUT and len(whole.set_aside):
            raise InputError(f"Every row needs an answer, but some cannot be read: {whole.reasons}.{whole.examples}")
        whole.check_share(self.config.max_bad_share)
        for part in parts:  # A small file that is broken throughout must not hide among large ones.
            if len(part.set_aside) > FEW:
                part.check_share(max(self.config.max_bad_share, 0.5))
        if not len(whole.table) and (paths := paths_in(self.source)):
            raise InputError(f"{redact(', '.join(paths))} has a header but no rows. Check the export that made it.")
        return whole

    def _parts(self) -> Iterator[Reading]:
        seen = set()
        for each in each_source(self.source):
            if is_path(each):
                files = [file for file in self._files(str(each)) if file.info.path not in seen]
                seen |= {file.info.path for file in files}
                yield from self._read_siblings(files)
            else:
                form = self._form(None)
                yield self._interpret(read_frame(each, replace(self.layout, mapping=form.columns)), form)

    def _read_siblings(self, files: list[File]) -> Iterator[Reading]:
        """The files of a folder were written alike, so one file's dates can settle another's."""
        order = None
        for file in files:
            cells, form = self._open(file)
            try:
                yield self._interpret(cells, form)
            except AmbiguousDatesError:
                proofs = (date_orders(self._open(other)[0].table) for other in files if other is not file)
                order = order or next((min(orders) for orders in proofs if len(orders) == 1), None)
                if order is None:
                    raise
                yield self._interpret(cells, form.model_copy(update={"date_order": order}))

    def _files(self, path: str) -> list[File]:
        files = list_files(path)
        for file in files if self.layout is EVENT_LAYOUT and len(files) > 1 else ():
            if file.info.base_name.split(".")[0] in ("labels", "items", "users"):
                raise InputError(f"{file.name} would be read as events. Name the event files alone, or use a glob.")
        return files

    def _open(self, file: File, header_only: bool = False) -> tuple[Cells, InputFile]:
        form = self._form(file)
        return read_file(file, replace(self.layout, mapping=form.columns), form.encoding or "utf-8", header_only), form

    def _interpret(self, cells: Cells, form: InputFile) -> Reading:
        with reading(cells.name):
            return interpret(cells, self.layout, form)

    def _form(self, file: File | None) -> InputFile:
        """The file's own entry in the config, over the settings that all files share."""
        entry = self._entry(file) or InputFile(path="")
        shared = self.config.model_dump(include=set(FileFormat.model_fields))
        columns = self.config.columns | entry.columns
        return InputFile.model_validate(shared | entry.model_dump(exclude_none=True) | {"columns": columns})

    def _entry(self, file: File | None) -> InputFile | None:
        """A table with one entry in the config is read that way whatever its file is called today."""
        config = self.config
        if self.layout is ATTRIBUTE_LAYOUTS["item_id"]:
            return config.items
        if self.layout is ATTRIBUTE_LAYOUTS["user_id"]:
            return config.users
        if self.layout is not EVENT_LAYOUT:
            return config.labels
        if len(config.events) == len(each_source(self.source)) == 1:
            return config.events[0]
        entry = next((entry for entry in config.events if file and _covers(entry.path, file)), None)
        if file and config.events and not entry:
            log.warning("No entry of input.events matches %s, so it is read with the shared settings.", file.name)
        return entry

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        for name in self.layout.optional if self.layout.keeps_others else ():
            if len({name in table.column_names for table in tables}) > 1:
                raise InputError(f"Only some of the files have the column {name}. Give it to all of them or to none.")
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The files disagree on the type of a column: {error}") from None


def _covers(pattern: str, file: File) -> bool:
    """Whether `pattern` is the end of the file's path, or of a folder above it."""
    path = pattern.split("://")[1].split("?")[0] if "://" in pattern else pattern
    tail = "*/" + str(Path(path).expanduser()).lstrip("/").replace("../", "")
    return any(fnmatch("/" + file.info.path, ending) for ending in (tail, f"{tail}/*"))
