"""Rows that cannot be used: listing them, and knowing when there are too many."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.reading import limits
from ugl.data.reading.cells import Cells
from ugl.data.reading.columns import NAMES
from ugl.data.reading.values import as_text
from ugl.schema.errors import InputError

SET_ASIDE = pa.schema(
    {"file": pa.string(), "row": pa.int64(), "reason": pa.string()} | dict.fromkeys(NAMES, pa.string())
)

MALFORMED = "the cells do not line up with the header"
IMPLAUSIBLE = f"ts is not between {limits.FIRST_YEAR} and {limits.LAST_YEAR}"
LATE = "ts is long after the rest of the log"
UNREADABLE = {
    "ts": "ts is blank or unreadable",
    "label": "label is not 0/1, true/false or yes/no, nor one of many amounts",
    "split": "split is not train, valid or test",
}
ADVICE = {
    UNREADABLE["ts"]: " Set input.time_format to the form of these times, such as '%d.%m.%Y %Hh%M'.",
    IMPLAUSIBLE: " Numbers are read as seconds to nanoseconds since 1970: turn day counts and offsets into dates."
    " For digits that spell a date, set input.time_format to their strptime format.",
    f"action is blank or over {limits.ID_BYTES:,} bytes": " Fill its blanks from another column, with "
    "input: {columns: {action: [FIRST, SECOND]}}, or with the `action` of the file's entry in input.events.",
    UNREADABLE["label"]: " If the labels are amounts, write plain numbers and set task: {kind: amount}.",
    MALFORMED: " Check input.delimiter and input.header.",
}
# So many bad rows are always few, unless they are over a third of the table.
FEW = 10
EXAMPLES = 3
MANY = 5_000_000


class BadRowsError(InputError):
    def __init__(self, message: str, rows: pa.Table) -> None:
        super().__init__(message)
        self.rows = rows


@dataclass(frozen=True)
class Reading:
    table: pa.Table
    set_aside: pa.Table
    guests: int = 0
    """Events of nobody, which are left out and are no fault."""
    time_example: str = ""

    @property
    def reasons(self) -> str:
        return "; ".join(f"{count:,} where {reason}" for reason, count in self._counts())

    @property
    def examples(self) -> str:
        """Of each cause, the commonest first."""
        reasons = [reason for reason, _ in self._counts()]
        each = -(-EXAMPLES // max(len(reasons), 1))
        shown = (self.set_aside.filter(pc.field("reason") == reason)[:each].to_pylist() for reason in reasons)
        lines = []
        for row in chain.from_iterable(shown):
            values = ", ".join(f"{name}={row[name]!r:.50}" for name in NAMES if row[name] is not None)
            lines.append(f"\n  {row['file']}, row {row['row']}: {row['reason']} ({values})")
        return "".join(lines)

    def check_share(self, share: float, good: int) -> None:
        bad = len(self.set_aside)
        rows = bad + good
        if bad > max(share * rows, min(FEW, rows / 3) if share else 0) or 0 < bad == rows:
            advice = ADVICE.get(self._counts()[0][0], "")
            # Going on without many rows would give a wrong answer.
            way_out = "Fix the export, or raise input.max_bad_share to go on without them." if bad < rows / 10 else ""
            raise BadRowsError(
                f"{bad:,} of {rows:,} rows ({bad / rows:.1%}) are bad: {self.reasons}.{self.examples}\n"
                + (f"{advice} {way_out}".strip() or "Fix the export, or map another column in input.columns."),
                self.set_aside,
            )

    def _counts(self) -> list[tuple[str, int]]:
        counts = self.set_aside["reason"].value_counts().to_pylist()
        return Counter({each["values"]: each["counts"] for each in counts}).most_common()


def unreadable(column: str) -> str:
    return UNREADABLE.get(column, f"{column} is blank or over {limits.ID_BYTES:,} bytes")


def without_faults(
    table: pa.Table, cells: Cells, faults: dict[str, np.ndarray], is_guest: np.ndarray | None
) -> Reading:
    """`faults` marks rows by reason. Each is listed as its file had it, under the first that applies."""
    if not faults:
        return Reading(table, SET_ASIDE.empty_table())
    bad = np.any(list(faults.values()), axis=0)
    is_guest = np.zeros(len(bad), bool) if is_guest is None else is_guest & ~faults.get(MALFORMED, np.False_)
    places = np.flatnonzero(bad & ~is_guest)
    if cells.is_text:  # A blank line holds nothing to lose.
        filled = [np.asarray(as_text(column.take(places)).is_valid()) for column in cells.table.columns]
        places = places[np.any([*filled, faults[MALFORMED][places]] if MALFORMED in faults else filled, axis=0)]
    reasons = pa.array(list(faults)).take(np.argmax([marked[places] for marked in faults.values()], axis=0))
    rows = places if cells.record is None else cells.record[places]
    origin = {"file": pa.repeat(cells.name, len(places)), "row": rows + cells.first_row}
    return Reading(table.filter(~bad), listed(cells.table.take(places), reasons, **origin), int(is_guest.sum()))


def listed(rows: pa.Table, reasons: pa.Array, **origin: pa.Array) -> pa.Table:
    columns = {name: as_text(rows[name]) for name in NAMES if name in rows.column_names} | {"reason": reasons, **origin}
    return pa.table({name: columns.get(name, pa.nulls(len(rows))) for name in SET_ASIDE.names}, SET_ASIDE)
