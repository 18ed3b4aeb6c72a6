"""JSON Lines and JSON documents, through DuckDB. Every value is read as text, so no ID becomes a number."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from ugl.data.reading import limits
from ugl.data.reading.cells import SAMPLE_ROWS, Cells, Opened, in_chunks
from ugl.data.reading.columns import Layout, check_width
from ugl.data.reading.files import File
from ugl.data.reading.local_text import BLANK_LINE, blocks, local_copy, results
from ugl.data.reading.nesting import KEY_VALUE, flattened, selected
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

NO_RECORD = r"\n(?= *[^{\s])"
FIND_KEYS = """
FROM read_json($path, {options}, records = false, sample_size = -1, maximum_depth = $depth,
    map_inference_threshold = -1, field_appearance_threshold = 0) LIMIT 0
"""
READ_JSON = "SELECT json_transform(json, $keys), json IS NULL FROM read_json_objects($path, {options}) LIMIT {rows}"
NO_STRUCTURE = bytes(set(range(256)) - set(b'{}[]"\n'))


@contextmanager
def open_json(file: File, layout: Layout, encoding: str | None, is_document: bool) -> Iterator[Opened]:
    """A document is an array of records, or records that run over several lines."""
    parts = (_checked(file, block) for block in blocks(file, encoding, in_lines=not is_document))
    if not is_document:  # A line that is no record becomes a broken one.
        parts = (re.sub(NO_RECORD, "\n{", re.sub(BLANK_LINE, "\n{}", "\n" + block))[1:] for block in parts)
    options = "format = 'auto'" if is_document else "format = 'newline_delimited', ignore_errors = true"
    with local_copy(parts) as path:
        with open_database() as database:
            values = {"path": path, "depth": 2 * limits.DEPTH if layout.is_flattened else 2}
            kind = database.execute(FIND_KEYS.format(options=options), values).description[0][1]
        if not isinstance(keys := _structure(kind, layout.is_flattened), dict):
            raise InputError(f"{file.name} holds no JSON records. Write one object a line, as `jq -c '.[]'` does.")
        check_width(list(keys), file.name)

        def parts_of(wanted: dict[str, Any], rows: int = limits.ROWS) -> Iterator[pa.Table]:
            query = READ_JSON.format(options=options, rows=rows)
            for records, is_broken in (
                part.columns for part in results(query, {"path": path, "keys": json.dumps(wanted)})
            ):
                table = flattened(pa.table(records.flatten(), [field.name for field in records.type]))
                yield table.append_column("", is_broken)

        sample = pa.concat_tables(parts_of(_pruned(keys, layout), SAMPLE_ROWS), promote_options="default")
        sample = sample.drop_columns("")

        def read(positions: list[int]) -> Iterator[Cells]:
            schema = sample.select(positions).schema.append(pa.field("", pa.bool_()))
            parts = (selected(part, schema) for part in parts_of(_only(keys, set(schema.names))))
            for table, before, is_last in in_chunks(parts, schema.empty_table(), layout.keeps_others):
                yield Cells(file.name, table.drop_columns(""), True, before + 1, np.asarray(table[""]), is_last)

        yield Opened(Cells(file.name, sample, is_text=True), read)


def _checked(file: File, block: str) -> str:
    """DuckDB finds the keys by recursion, and would crash on endless nesting."""
    unescaped = re.sub(r"\\.", "", block) if "\\" in block else block
    marks = unescaped.encode().translate(None, NO_STRUCTURE).replace(b'""', b"")
    brackets = np.frombuffer(re.sub(rb'"[^"\n]*"', b"", marks), np.uint8)
    depth = np.cumsum(np.isin(brackets, list(b"{[")).astype(int) - np.isin(brackets, list(b"}]")))
    if (depth - np.minimum.accumulate(depth)).max(initial=0) > limits.JSON_DEPTH:
        raise InputError(
            f"{file.name} has JSON nested over the limit of {limits.JSON_DEPTH} levels, or lines cut short."
        )
    return block


def _structure(kind: Any, is_nested: bool, is_record: bool = True) -> Any:
    """As `json_transform` takes it."""
    if kind.id == "struct" and (is_record or is_nested):
        return {name: _structure(child, is_nested, False) for name, child in kind.children if name} or "VARCHAR"
    if kind.id == "list" and is_nested and isinstance(member := _structure(kind.child, is_nested), dict):
        return [member]
    return "VARCHAR"


def _paths(keys: Any, path: str = "") -> Iterator[str]:
    if isinstance(keys, str):
        yield path[1:]
        return
    for name, inner in (keys[0] if isinstance(keys, list) else keys).items():
        yield from _paths(inner, f"{path}.{name}")


def _only(keys: Any, wanted: set[str], path: str = "") -> Any:
    if isinstance(keys, str):
        return path[1:] in wanted and keys
    if isinstance(keys, list) and set(keys[0]) == KEY_VALUE:
        return any(name.startswith(f"{path[1:]}.") for name in wanted) and keys
    if isinstance(keys, list):
        return (member := _only(keys[0], wanted, path)) and [member]
    return {name: kept for name, inner in keys.items() if (kept := _only(inner, wanted, f"{path}.{name}"))}


def _pruned(keys: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """Where keys are data, such as IDs, there are too many. Known and shallow ones go first."""
    paths = sorted(_paths(keys), key=lambda path: (not layout.knows(path), path.count(".")))
    return _only(keys, set(paths[: limits.COLUMNS]))
