"""What the first rows of a file say about its columns."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import FileFormat
from ugl.data.reading.columns import folded
from ugl.data.reading.times import EARLIEST, LATEST, parse_times
from ugl.data.reading.values import MISSING, as_text, first_match, matching
from ugl.schema.errors import InputError
from ugl.schema.time import HOUR, MINUTE

MOST = 0.8
ENOUGH_ROWS = 20
ENOUGH_USERS = 5
TIME_OF_DAY = r"^\d\d?:\d\d"
WRITTEN_DATE = r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/. ]+(\d\d?|[A-Za-z]{3,9})[-/., ]+\d\d|[A-Za-z]{3} \d\d?,? \d{4}"
CLOCK_DIGITS = r"^([01]?\d|2[0-3])[0-5]\d[0-5]\d$"
NOBODY = (*MISSING, "0", "-1", "guest", "anonymous", "unknown", "undefined", "(null)", "(not set)", "<na>")
NAMED_LIKE_TIME = r"(?i)time|date|stamp|(\b|_)(ts|at|dt|when)\b|(?-i:[a-z]At\b)"
NAMED_LIKE_USER = (
    r"(?i)user|customer|player|member|visitor|client|account|person|buyer|student|reviewer|mail|device|\badid"
)
UUID = r"(?i)^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$"
VERBS = r"(?i)^(page|screen|track|identify|(page_?)?view|click|cart|order|purchase|buy|login|play)s?$"


class Content:
    def __init__(self, table: pa.Table, form: FileFormat) -> None:
        self.table = table
        # Either order of day and month will do to tell a time from anything else.
        self.form = form.model_copy(update={"date_order": form.date_order or "month_first"})
        self.text = cache(self._text)
        self.times = cache(self._times)

    def _text(self, at: int) -> pa.Array:
        try:
            return pa.chunked_array(as_text(self.table[at])).combine_chunks()
        except pa.ArrowException:
            return pa.nulls(len(self.table), pa.string())

    def filled(self, at: int) -> int:
        return len(self.table) - self.text(at).null_count

    def distinct(self, *columns: int) -> int:
        """Among the rows in which the first is filled."""
        rows = pa.table(list(map(self.text, columns)), list(map(str, range(len(columns)))))
        return len(rows.filter(rows[0].is_valid()).group_by(rows.column_names).aggregate([]))

    def is_mostly(self, at: int, pattern: str) -> bool:
        return len(matching(self.text(at), pattern).drop_null()) > MOST * self.filled(at)

    def _times(self, at: int) -> np.ndarray | None:
        """Microseconds, with NaN for a blank. None unless some are times."""
        try:
            found = parse_times(self.table[at], self.form, "")
        except InputError:  # They are times, which the whole column must settle.
            return np.full(len(self.table), np.nan)
        except pa.ArrowException:
            return None
        found = pc.if_else(pc.and_(pc.greater_equal(found, EARLIEST), pc.less(found, LATEST)), found, None)
        is_read = found.null_count < len(found) or self.is_mostly(at, WRITTEN_DATE)
        return found.cast(pa.int64()).to_numpy().astype(float) if is_read else None

    def holds_times(self, at: int, is_named: bool = True) -> bool:
        """An ID may look like seconds since 1970, so numbers count only under a name for a time."""
        is_named = is_named and bool(re.search(NAMED_LIKE_TIME, self.table.column_names[at]))
        return (self.is_mostly(at, WRITTEN_DATE) or (is_named and self.is_mostly(at, r"^\d{8}"))) and self.times(
            at
        ) is not None

    def holds_clocks(self, at: int) -> bool:
        """In digits, all must be valid ones, or they are a duration."""
        is_digits = self.filled(at) >= ENOUGH_ROWS and not first_match(self.text(at), r"[6-9]\d$|[6-9]\d{3}$|\d{7}")
        return self.is_mostly(at, TIME_OF_DAY) or (is_digits and self.is_mostly(at, CLOCK_DIGITS))

    def is_fine(self, at: int) -> bool:
        times = self.times(at)
        return times is not None and bool((times % (15 * MINUTE) > 0).any())

    def is_finer(self, at: int, than: int) -> bool:
        """Whether a column has the same events' times, more exactly."""
        if not (self.holds_times(at) and self.is_fine(at)):
            return False
        own, other = self.times(at), self.times(than)
        return own is not None and other is not None and (np.abs(own - other) < 36 * HOUR).mean() > MOST

    def may_be_user(self, at: int) -> bool:
        name = self.table.column_names[at]
        is_named = bool(
            re.search(NAMED_LIKE_USER, name) and re.search(r"(?i)(id|no|number|key|name|mail)\W*$|^\w+$", name)
        )
        is_address = self.is_mostly(at, r"^\S+@\S+$")
        return (is_named or is_address) and self.distinct(at) > 1 and not self.holds_times(at)

    def placeholders(self, at: int) -> list[str]:
        """IDs that stand for nobody: a database's null, or a word such as `NA` that is all over the log."""
        text = self.text(at).drop_null()
        counts = {each["values"]: each["counts"] for each in text.value_counts().to_pylist()}
        suspects = [value for value in counts if value.lower() in NOBODY]
        others = [count for value, count in counts.items() if value not in suspects]

        def is_everywhere(value: str) -> bool:
            stretches = np.count_nonzero(np.diff(np.asarray(pc.equal(text, value)), prepend=False)) / 2
            is_large = len(others) >= 2 * ENOUGH_USERS and counts[value] >= 4 * max(others)
            return bool(is_large and stretches >= ENOUGH_USERS)

        return [value for value in suspects if value == "\\N" or is_everywhere(value)]

    def agrees(self, column: str, at: int, chosen: dict[str, list[int]]) -> bool:
        """Whether the column at a position may be what its name suggests. An empty one may be anything."""
        filled = self.filled(at)
        name = self.table.column_names[at].rpartition(".")[2].lower()
        if not filled:
            return folded(name) != "adid"
        if column == "ts":
            return self.times(at) is not None or self.holds_clocks(at)
        if column == "action":
            is_unique = filled >= 5 * ENOUGH_ROWS and self.distinct(at) > MOST * filled
            return bool(first_match(self.text(at), VERBS)) if name == "type" else not is_unique
        user = chosen.get("user_id", [at])[0]
        if column == "item_id" and folded(name) == "adid":  # a phone's advertising ID, or the ad that brought a user
            pairs = self.distinct(at, user)
            users = pc.count_distinct(self.text(user).filter(self.text(at).is_valid())).as_py()
            is_personal = ENOUGH_USERS <= users == pairs < MOST * filled
            return not (is_personal or self.is_mostly(at, UUID))
        if column == "event_id" and "ts" in chosen:  # A counter or a kind of event comes again at other times.
            return self.distinct(at, user, chosen["ts"][0]) - self.distinct(at, user) <= max(10, filled // 10)
        return True
