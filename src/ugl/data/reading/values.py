"""IDs, labels, splits and attributes, from whatever type a file gave them."""

from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.reading import limits
from ugl.schema.errors import InputError
from ugl.schema.tables import CODED_TEXT

LABELS = dict.fromkeys(("1", "1.0", "1.00", "1,0", "true", "t", "yes", "y"), 1)
LABELS |= dict.fromkeys(("0", "0.0", "0.00", "0,0", "false", "f", "no", "n"), 0)
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("valid", "val", "validation", "dev"), "valid")
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
# No leading zero and at most 15 digits, so that codes and long IDs stay text.
NUMBER = r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
DECIMAL_COMMA = r",(\d\d?|\d{4,})$|^-?0,"
EUROPEAN = r"^-?(\d+|[1-9]\d{0,2}([.\pZ]\d{3})+)(,\d+)?$"
NEEDS_RESPELLING = r"(?i)^(true|false)$|^[^\pL:]*([^\pL\d:.+-][^\pL:]*|-|\.0+)$"
UUID_BYTES = pa.binary(16)
# Columns that name a thing even when they hold numbers.
CODES = ("category", "brand", "shop", "genre", "country")

type Column = pa.Array | pa.ChunkedArray


def as_text(column: Column) -> Column:
    """Trimmed, and null where blank."""
    if pa.types.is_nested(column.type):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    if column.type in (pa.uuid(), UUID_BYTES):
        column = pa.array([raw and str(UUID(bytes=raw)) for raw in column.cast(UUID_BYTES).to_pylist()], pa.string())
    text = pc.utf8_trim(pc.utf8_trim_whitespace(column.cast(pa.string())), "\ufeff\u200b")
    return _only(text, pc.not_equal(text, ""))


def matching(text: Column, pattern: str) -> Column:
    return _only(text, pc.match_substring_regex(text, pattern))


def first_match(text: Column, pattern: str) -> str | None:
    at = pc.index(pc.match_substring_regex(text, pattern), True).as_py()
    return text[at].as_py() if at >= 0 else None


def _only(text: Column, keep: Column) -> Column:
    return text if pc.all(keep).as_py() else pc.if_else(keep, text, pa.scalar(None, text.type))


def parse_ids(column: pa.ChunkedArray, where: str, blank: str | None = None) -> pa.DictionaryArray:
    """Null where too long, or blank with no stand-in. Only the distinct values are looked at."""
    if pa.types.is_nested(column.type):
        raise InputError(f"{where} holds lists or records. It needs one text or number a row.")
    if pa.types.is_null(column.type) or not len(column):
        column = pa.chunked_array([pa.nulls(len(column), pa.string())])
    encoded = pc.dictionary_encode(column.cast(UUID_BYTES) if column.type == pa.uuid() else column).combine_chunks()
    names = _id_text(encoded.dictionary, where)
    codes = encoded.indices.cast(pa.int32())
    if blank is not None and (names.null_count or codes.null_count):
        names, codes = pa.concat_arrays([names.fill_null(blank), pa.array([blank])]), codes.fill_null(len(names))
    names = _only(names, pc.less_equal(pc.binary_length(names), limits.ID_BYTES))
    if names.null_count or names.type != encoded.dictionary.type or not names.equals(encoded.dictionary):
        merged = names.dictionary_encode()
        names = merged.dictionary
        codes = merged.indices.take(codes)
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)


def constant(value: str, rows: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [value], safe=False)


def _id_text(names: pa.Array, where: str) -> pa.Array:
    if pa.types.is_integer(names.type):
        return names.cast(pa.string())
    if pa.types.is_floating(names.type):
        numbers = np.asarray(names)
        missing = ~np.isfinite(numbers)
        if (inexact := ~missing & (np.abs(numbers) >= 2 ** (np.finfo(numbers.dtype).nmant + 1))).any():
            raise _rounded(where, numbers[inexact][0], "a float column")
        whole = pa.array(np.where(missing, 0, numbers).astype(np.int64), mask=missing).cast(pa.string())
        return pc.if_else(missing | (numbers == np.floor(numbers)), whole, names.cast(pa.string()))
    text = as_text(names)
    if example := first_match(text, r"^-?\d([.,]\d+)?[eE]\+\d+$"):
        raise _rounded(where, example, "a spreadsheet or a float column")
    if _all_match(text, r"^-?\d+\.0+$"):  # whole numbers, once held as floats
        if example := first_match(text, r"\d{16}"):
            raise _rounded(where, example, "a float column")
        return pc.replace_substring_regex(text, r"\.0+$", "")
    long = matching(text, r"^\d{16,}$").drop_null()
    if len(long) >= 6 and _all_match(long, r"^\d{15}0+$"):
        raise _rounded(where, long[0], "a spreadsheet, which keeps 15 digits,")
    return text


def _rounded(where: str, example: object, culprit: str) -> InputError:
    return InputError(
        f"{where} holds {example}: {culprit} has rounded these IDs, so different ones may have merged. "
        "Export the column again from its source, as text."
    )


def parse_words(column: pa.ChunkedArray, meanings: dict, kind: pa.DataType) -> pa.ChunkedArray:
    """Null where a value is none of the words."""
    places = pc.index_in(pc.utf8_lower(as_text(column)), pa.array(list(meanings)))
    return pa.array(list(meanings.values()), kind).take(places)


def parse_property(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Text that is spelt alike from every format. What it means is the model's to say, and not one chunk's."""
    try:
        encoded = pc.dictionary_encode(column).combine_chunks()
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return encoded.cast(CODED_TEXT)
        text = as_text(encoded.dictionary)
    except pa.ArrowException:  # lists, records and bytes
        return pa.nulls(len(column), CODED_TEXT)
    text = _only(text, pc.less_equal(pc.binary_length(text), limits.PROPERTY_BYTES))
    # A column of IDs has millions of values, and nothing to respell.
    if first_match(text, NEEDS_RESPELLING):
        text = pc.coalesce(_amounts(text), parse_words(text, {"true": "1", "false": "0"}, pa.string()), text)
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    if text.equals(encoded.dictionary):
        return encoded.cast(CODED_TEXT)
    return text.dictionary_encode().take(encoded.indices)


def parse_amounts(column: pa.ChunkedArray) -> pa.Array:
    """Null where there is no finite number."""
    numbers, _ = as_numbers(parse_property(column).cast(pa.string()))
    return pa.array(numbers, from_pandas=True)


def _amounts(text: pa.Array) -> pa.Array:
    """The cells that accountants and shops write for numbers, such as `($1,234.50)`, as plain ones. Others are null."""
    bare = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"\pZ*\p{Sc}\pZ*", "")
    signed = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return matching(_plain_numbers(matching(signed, r"^[-+\x{2212}]?\d[\d.,'\pZ]*$")), NUMBER)


def _given(text: Column) -> Column:
    return _only(text, pc.invert(pc.is_in(pc.utf8_lower(text), pa.array(MISSING))))


def _plain_numbers(text: Column) -> Column:
    return _without_grouping(pc.replace_substring(text, "\N{MINUS SIGN}", "-"))


def as_numbers(text: Column) -> tuple[np.ndarray, np.ndarray]:
    """NaN where there is no number, and whether something else stands there."""
    numbers = matching(text, NUMBER).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_number = np.isfinite(numbers)
    return np.where(is_number, numbers, np.nan), np.asarray(_given(text).is_valid()) & ~is_number


def has_decimal_commas(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type) or not first_match(column, DECIMAL_COMMA):
        return False
    return pa.types.is_floating(typed(column).type)


def as_european(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """For a file with decimal commas, in which 24.358 is a whole number and 1,234 is not."""
    if not pa.types.is_string(column.type) or not _all_match(_given(text := as_text(column)), EUROPEAN):
        return column
    return _from_european(text)


def _from_european(text: Column) -> Column:
    return pc.replace_substring(pc.replace_substring_regex(text, r"[.\pZ]", ""), ",", ".")


def typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A text column as the numbers or booleans that it spells, if all of it does."""
    text = as_text(column)
    given = _given(text)
    if given.null_count == len(given):
        return text
    if _all_match(given, r"(?i)^(true|false)$"):
        return given.cast(pa.bool_())
    if _all_match(given, r"^(0|-?[1-9]\d{0,14})$"):
        return given.cast(pa.int64())
    numbers = _plain_numbers(given)
    return numbers.cast(pa.float64()) if _all_match(numbers, NUMBER) else text


def _without_grouping(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """1,5 can only have a decimal comma and 1,234.5 a grouping one. 1,234 alone could be either, and is left."""
    if first_match(text, DECIMAL_COMMA) and _all_match(text, EUROPEAN):
        return _from_european(text)
    if first_match(text, r"\.|,.*,") and _all_match(text, r"^-?(\d+|\d{1,3}([,'\pZ]\d{3})+)(\.\d+)?$"):
        return pc.replace_substring_regex(text, r"[,'\pZ]", "")
    return text


def _all_match(text: Column, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def is_code(name: str) -> bool:
    return name in CODES or name.endswith("_id")


def as_feature(column: Column, trained: pa.DataType | None = None) -> Column:
    """Finite numbers or text, the same from every format. Lists, records and bytes come out empty.

    A column that was `trained` as text stays text. One of numbers may hold nothing but `n/a`.
    """
    if trained == pa.float64() and pa.types.is_string(column.type) and _given(column).null_count == len(column):
        return pa.nulls(len(column), trained)
    kinds = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if trained != pa.string() and any(is_kind(column.type) for is_kind in kinds):
        numbers = column.cast(pa.float64(), safe=False)
        return _only(numbers, pc.is_finite(numbers))
    try:
        return as_text(column)
    except pa.ArrowException:
        return pa.nulls(len(column), pa.string())
