"""Times in every usual form, as UTC microseconds."""

import re
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import FileFormat
from ugl.data.reading import limits
from ugl.data.reading.values import as_text, first_match, matching
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError
from ugl.schema.tables import TIME
from ugl.schema.time import EPOCH

EARLIEST = datetime(limits.FIRST_YEAR, 1, 1, tzinfo=UTC)
LATEST = datetime(limits.LAST_YEAR + 1, 1, 1, tzinfo=UTC)
WAY_OUT = "Write dates as 2026-01-31, or set input.date_order to day_first or month_first in the config."

EPOCH_FORMAT = "epoch"
ISO = r"^\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?(Z| UTC|[+-]\d\d(:?\d\d)?)?)?)?$"
_YEAR, _MONTH, _DAY, _HOUR = r"(19[89]|20[0-6])\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])"
# As seconds, these would be after 2032.
DATE_AND_HOUR = "%Y%m%d%H"
_SIXTY = r"[0-5]\d"
_FIELDS = {"Y": _YEAR, "y": r"\d\d", "m": _MONTH, "d": _DAY, "H": _HOUR, "M": _SIXTY, "S": _SIXTY, "f": r"\d+"}
# These are read like any written time.
USUAL_DIGITS = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
SPELT_DATES = {
    form: "^" + "".join(map(_FIELDS.__getitem__, form.split("%")[1:])) + "$"
    for form in (
        *USUAL_DIGITS,
        DATE_AND_HOUR,
        *(date + clock for date in ("%y%m%d", "%d%m%Y", "%m%d%Y") for clock in ("", "%H", "%H%M", "%H%M%S")),
        "%Y%m%d%H%M%S%f",
    )
}
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
YEAR_LAST = rf"(?i)^{WEEKDAY}(?P<a>\d\d?)[-/. ]+(?P<b>\d\d?)[-/. ]+(?P<year>\d\d(?:\d\d)?)(?:\D|$)"
# Written times are respelt, in this order, so that a few strptime formats read them all.
RESPELLINGS = (
    (rf"^{WEEKDAY}(.)", r"\1"),
    (r"^([a-z]{3} \d\d?) (\d\d:\S+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # Jan 05 00:55:23 +0000 2026
    (r"^\d\d?-\d\d?-\d\d(\D.*)?$", ""),  # 26-01-02 may start or end with its year
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t ]?((?:\d\d){2,3}(?:z|[+-]\d+)?|\d\d:.*)?$", r"\1 \2 \3 \4"),  # 20260131T0900
    (r"^(\d+|[a-z]{3})[a-z]*[-/., 年]+(\d\d?|[a-z]{3})[a-z]*[-/., 月]+(\d+)[.日]?(?:t|,? at |,? |:)?", r"\1 \2 \3 "),
    (r"( \d\d?)\.(\d\d)", r"\1:\2"),
    (r"( \d\d?:\d\d)\.(\d\d)", r"\1:\2"),
    (r"(:\d\d):60", r"\1:59"),  # a leap second
    (r"[.,](\d{1,6})\d*", r".\1"),
    (r"(\d) ?([ap])\.?m\.?", r"\1 \2m"),
    (r" ?(?:z|utc|gmt)?([+-]\d[\d:]*)(?: utc|\[.+\])?$", r" \1"),
    (r" ?(?:z|utc|gmt)(?:\[.+\])?$", " +00"),
    (r"\+(\d(?::?\d\d)?)$", r"+0\1"),
    (r"-(\d(?::?\d\d)?)$", r"-0\1"),
)
CLOCKS_24 = (" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %H%M%S", " %H%M", " %H")
CLOCKS_12 = (" %I:%M:%S %p", " %I:%M %p", " %I:%M:%S.%f %p", " %I %p")


class AmbiguousDatesError(InputError):
    """Nothing in the column tells day from month."""


def parse_times(column: pa.ChunkedArray, form: FileFormat, where: str) -> pa.ChunkedArray:
    """Null where a value is blank or unreadable."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.cast(TIME, safe=False)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _in_zone(column.cast(pa.timestamp("us"), safe=False), form.timezone)
    if (
        pa.types.is_integer(kind)
        and form.time_format in (None, EPOCH_FORMAT)
        and not _digit_format(column, form, where)
    ):
        times = _from_epoch(column.cast(pa.int64(), safe=False))
        if implausible(times) is None:
            return times
    if pa.types.is_float32(kind):
        raise InputError(f"{where} holds 32-bit floats, which round times to minutes. Export it as integers or text.")
    if pa.types.is_floating(kind):  # Arrow would write 1.7e+09, which looks rounded.
        column = pc.if_else(pc.less(pc.abs(column), 1e19), column, None).cast(pa.decimal128(38, 6), safe=False)
        column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    text = pa.chunked_array([as_text(column)], pa.string())
    own_format = None if form.time_format == EPOCH_FORMAT else form.time_format or _digit_format(text, form, where)
    form = form.model_copy(update={"time_format": own_format})
    times = pa.chunked_array([pa.nulls(len(column), TIME)])
    # Quickest first, each on what the others have left. The user's own format outranks them all.
    parsers = [_from_writing, _from_digits] if own_format else [_from_iso, _from_digits, _from_writing]
    if re.fullmatch(r"(%\w)+", own_format or ""):  # Digits that do not fit it are no seconds since 1970 either.
        parsers.remove(_from_digits)
    for parse in parsers:
        found = parse(text, form, where)
        times = pc.coalesce(found, times)
        settled = pc.and_(pc.greater_equal(found, EARLIEST), pc.less(found, LATEST)).fill_null(False)
        text = pc.if_else(settled, pa.scalar(None, pa.string()), text)
        if text.null_count == len(text):
            break
    return times


def dates_from_their_end(times: pa.ChunkedArray, written: pa.ChunkedArray, form: FileFormat) -> pa.ChunkedArray:
    """A day's snapshot may hold all that happened on it, so a date with no clock stands for the day's last instant."""
    is_date = pc.invert(pc.match_substring_regex(as_text(written), r":|\d{9}|\d[Tt]\d|\de|\d ?[AaPp][Mm]")).fill_null(
        False
    )
    if re.search("%[HI]", form.time_format or ""):
        return times
    return pc.if_else(is_date, pc.add(times, timedelta(days=1, microseconds=-1)), times)


def implausible(times: pa.ChunkedArray, latest: datetime = LATEST) -> pa.ChunkedArray | None:
    """Marks placeholders such as 1970 and 2099, if there are any."""
    span = pc.min_max(times.cast(pa.int64())).as_py()
    low, high = ((bound - EPOCH) // timedelta(microseconds=1) for bound in (EARLIEST, latest))
    if span["min"] is None or low <= span["min"] <= span["max"] < high:
        return None
    return pc.or_(pc.less(times, EARLIEST), pc.greater_equal(times, latest)).fill_null(False)


def date_orders(column: pa.ChunkedArray) -> dict[str, str]:
    """Each order of day and month that one of the times proves, with that time."""
    return {} if pa.types.is_primitive(column.type) else _proven_orders(*_year_last(as_text(column))[:3])


def check_one_order(orders: dict[str, str], where: str) -> None:
    if len(orders) > 1:
        raise InputError(f"{where} mixes day-first and month-first dates: {' and '.join(orders.values())}. {WAY_OUT}")


def _proven_orders(dates: pa.ChunkedArray, a: np.ndarray, b: np.ndarray) -> dict[str, str]:
    proofs = {"day_first": (a > 12) & (a < 32) & (b < 13), "month_first": (b > 12) & (b < 32) & (a < 13)}
    return {order: dates[proof.argmax()].as_py() for order, proof in proofs.items() if proof.any()}


def _year_last(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray, np.ndarray, np.ndarray]:
    dates = text.filter(pc.match_substring_regex(text, YEAR_LAST))
    a, b, year = (np.asarray(part.cast(pa.int32())) for part in pc.extract_regex(dates, YEAR_LAST).flatten())
    return dates, a, b, year


def _day_first(text: pa.ChunkedArray, form: FileFormat, where: str) -> bool:
    if form.date_order or form.time_format:
        return form.date_order == "day_first"
    dates, a, b, year = _year_last(text)
    if (year < 100).any() and len(set(year)) > max(2, len(set(a))):
        raise InputError(f"{where}: {dates[0]} may start with its year. Say so in input.time_format, such as %y/%m/%d.")
    orders = _proven_orders(dates, a, b)
    check_one_order(orders, where)
    unsettled = (a != b) & (a < 13) & (b < 13)
    if not orders and unsettled.any():
        example = dates[unsettled.argmax()]
        raise AmbiguousDatesError(f"{where}: day and month are ambiguous in {example} and every other date. {WAY_OUT}")
    return "day_first" in orders


def _digit_format(column: pa.ChunkedArray, form: FileFormat, where: str) -> str | None:
    """The date that numbers spell, where they would also pass for seconds since 1970."""
    spread = column.take(np.arange(0, len(column), len(column) // 1_000 + 1)).cast(pa.string())
    digits = matching(spread, r"^\d{6,20}$").drop_null().unique()
    digits = pc.replace_substring_regex(digits, r"^(\d{7}|\d{9}|\d{11})$", r"0\1")  # a number drops its leading zero
    patterns = SPELT_DATES.items() if len(digits) and not form.time_format else ()
    fitting = [name for name, pattern in patterns if len(matching(digits, pattern).drop_null()) >= 0.9 * len(digits)]
    if not fitting or fitting[0] in USUAL_DIGITS:
        return None
    if fitting[0] == DATE_AND_HOUR:
        return DATE_AND_HOUR
    may_count = len(digits[0].as_py()) in (10, 13, 16, 19)
    # A few seconds of this year's may spell anything.
    if may_count and len(digits) < 4 and pc.min(digits).as_py() <= str(int(time.time())):
        return None
    settings = [EPOCH_FORMAT] * may_count + [f"'{name}'" for name in fitting]
    raise InputError(
        f"{where} holds {digits[0]}, which may {'count from 1970 or ' * may_count}spell a date. Say how to read it "
        "in the config: " + " or ".join(f"input: {{time_format: {each}}}" for each in settings)
    )


def _from_iso(text: pa.ChunkedArray, form: FileFormat, where: str) -> pa.ChunkedArray:
    """DuckDB's cast would also take `today`, or a zone's abbreviation."""
    if (iso := matching(text, ISO)).null_count == len(iso):
        return iso.cast(TIME)
    with open_database(form.timezone, texts=pa.table({"text": iso})) as database:
        return database.sql("SELECT try_cast(text AS TIMESTAMPTZ) FROM texts").to_arrow_table()[0].cast(TIME)


def _from_digits(text: pa.ChunkedArray, form: FileFormat, where: str) -> pa.ChunkedArray:
    if example := first_match(text, r"^\d([.,]\d{0,7})?[eE]\+(09|9|1\d)$"):
        raise InputError(f"{where} holds {example}: a spreadsheet has rounded these times. Export it again as text.")
    whole = matching(text, r"^-?[1-8]?\d{1,18}$").cast(pa.int64())
    decimal = pc.replace_substring(matching(text, r"^\d+([.,]\d+([eE]\+?\d\d?)?|[eE]\+?\d\d?)$"), ",", ".")
    return pc.coalesce(_from_epoch(whole), _from_epoch(decimal.cast(pa.float64())))


def _from_writing(text: pa.ChunkedArray, form: FileFormat, where: str) -> pa.ChunkedArray:
    import duckdb

    distinct = text.unique()
    respelt = pc.replace_substring_regex(pc.utf8_lower(distinct), r"[\s\pZ]+", " ")
    for pattern, replacement in RESPELLINGS:
        respelt = pc.replace_substring_regex(respelt, pattern, replacement, max_replacements=1)
    formats = _formats(_day_first(text, form, where))
    values: dict[str, object] = {"local": formats, "zoned": [f"{each} %z" for each in formats]}
    attempts = ["try_strptime(respelt, $local)::TIMESTAMPTZ", "try_strptime(respelt, $zoned)"]
    if form.time_format:
        values["own"] = form.time_format
        values["short"] = rf"\d{{{len(LATEST.strftime(form.time_format)) - 1}}}"  # a number drops its leading zero
        attempts.insert(0, "try_strptime(if(regexp_full_match(text, $short), '0' || text, text), $own)::TIMESTAMPTZ")
    with open_database(form.timezone, texts=pa.table({"text": distinct, "respelt": respelt})) as database:
        try:
            parsed = database.execute(f"SELECT coalesce({', '.join(attempts)}) FROM texts", values).to_arrow_table()[0]
        except duckdb.InvalidInputException as error:
            raise InputError(f"input.time_format is not a strptime format: {error}") from None
    return parsed.cast(TIME).take(pc.index_in(text, distinct))


def _formats(day_first: bool) -> list[str]:
    """Two-digit years come first, since %Y would read 26 as the year 26."""
    days = ("%d %m" if day_first else "%m %d", "%d %b", "%b %d")
    dates = [f"{day} {year}" for year in ("%y", "%Y") for day in days] + ["%Y %m %d", "%Y %b %d"]
    return [date + clock for clock in CLOCKS_24 + CLOCKS_12 for date in dates]


def _from_epoch(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    micros = epoch_micros(np.asarray(numbers.fill_null(0)))
    return pa.chunked_array([pa.array(micros, TIME, mask=np.asarray(numbers.is_null()))])


def epoch_micros(values: np.ndarray) -> np.ndarray:
    """No plausible time is the same number in two units, so each value's size tells its unit."""
    size = np.abs(values)
    scaled = values * np.where(size < 1e11, 1_000_000, np.where(size < 1e14, 1_000, 1))
    return np.where(size < 1e17, scaled, values // 1_000).clip(-(2**62), 2**62).round().astype(np.int64)


def _in_zone(naive: pa.ChunkedArray, zone: str | None) -> pa.ChunkedArray:
    if zone in (None, "UTC"):
        return naive.cast(TIME)
    with open_database(zone, clocks=pa.table({"clock": naive})) as database:
        return database.sql("SELECT try(clock::TIMESTAMPTZ) FROM clocks").to_arrow_table()[0].cast(TIME)
