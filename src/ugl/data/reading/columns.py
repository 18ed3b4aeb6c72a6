"""The columns that each kind of table has, and their usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ugl.data.reading import limits
from ugl.schema.errors import InputError

# What stands in for a blank user or action, in this order.
FALLBACKS = {
    "user_id": "distinctid userpseudoid anonymousid domainuserid appsflyerid deviceid",
    "action": "type",
}
# The usual names of each column, as `folded` spells them. A group counts only if no earlier one is present.
NAMES = {
    "user_id": (
        "userid",
        "playerid customerid visitorid memberid personid uid user player customer",
        "accountid clientid steamid customeruserid",
        *FALLBACKS["user_id"].split(),
    ),
    "item_id": (
        "itemid",
        "gameid productid item game product",
        "appid adid articleid contentid movieid sku lineitemsku",
        "videoid trackid songid asin stockcode",
    ),
    "action": (
        "action",
        "eventtype eventname actiontype actionname behavior behaviour behaviortype",
        "event",
        "activity",
    ),
    "ts": (
        "ts",
        "timestamp eventtimestamp eventtime eventts datetime timestamputc timestampms derivedtstamp",
        "time occurredat createdat unixtime clientts collectortstamp",
        "date eventdate day dt",
    ),
    "source": ("source",),
    "event_id": ("insertid", "messageid", "eventid", "eventuuid"),
    "label": ("label", "clicked click isclick churned churn converted conversion", "target outcome y"),
    "split": ("split",),
}
# The name under which a date column travels when the time of day has a column of its own.
DATE_PART = "ts (date)"
# pandas writes its index under no name.
NAMELESS = r"|Unnamed: \d+|__index_level_\d+__"
TYPE_SUFFIX = r":\s*(token|float|double|int|integer|long|str|string)\d*(_seq)?\s*$"


def snake_case(name: str) -> str:
    return re.sub(r"\W+", "_", re.sub(TYPE_SUFFIX, "", name.casefold())).strip("_")


def folded(name: str) -> str:
    return snake_case(name).replace("_", "")


def leaf(name: str) -> str:
    return folded(name.rpartition(".")[2])


def check_width(header: Sequence[str], file: str) -> None:
    if len(header) > limits.COLUMNS:
        raise InputError(f"{file} has {len(header):,} columns; the limit is {limits.COLUMNS:,}.")


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of table has, and the user's names for them."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    keeps_others: bool = True
    """False for events alone."""
    mapping: Mapping[Any, str | tuple[str, ...] | None] = field(default_factory=dict)
    supplied: tuple[str, ...] = ()
    text: frozenset[str] = frozenset()
    """Further columns that held text in training, so that 1.10 stays 1.10 whatever the other rows hold."""
    is_asked: bool = False
    """Each row needs an answer."""
    has_amounts: bool = False
    """A label may be any number."""
    is_strict: bool = False
    """A column is found by its mapped name or ugl's own. Other usual names must leave no doubt."""
    properties: tuple[str, ...] | None = ()
    """The further columns to read as event properties; None for all."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def is_flattened(self) -> bool:
        return not self.keeps_others or any("." in name for column in self.columns for name in self.mapped(column))

    def mapped(self, column: str) -> tuple[str, ...]:
        names = self.mapping.get(column) or ()
        return (names,) if isinstance(names, str) else tuple(names)

    def groups(self, column: str) -> list[set[str]]:
        """The names that the column may have, the likeliest first. Each that the user has mapped is a group."""
        if column in self.mapping and not self.mapped(column):
            return []
        groups = [set(group.split()) for group in NAMES[column]]
        if self.is_strict:
            groups = groups[:1] if column in self.mapping else [groups[0], set().union(*groups)]
        elif column == "ts" and column in self.optional:
            groups = groups[:1]  # A `created_at` says nothing of when the other attributes were true.
        elif self.required == (column,):
            groups.append({"id"})
        taken = {folded(name) for other in self.columns for name in self.mapped(other)}
        return [*({folded(name)} for name in self.mapped(column)), *(group - taken for group in groups)]

    def knows(self, name: str) -> bool:
        return self.likeness([name, name.rpartition(".")[2]])[0] > 0

    def likeness(self, header: Sequence[str]) -> tuple[int, int]:
        """How much a row looks like this table's header."""
        names = {folded(cell[:200]) for cell in header}
        return sum(bool(names & self._names[column]) for column in self.columns), len(names - {""})

    def fits(self, header: Sequence[str]) -> bool:
        return all(set(map(folded, header)) & self._names[column] for column in self.required)

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        return {column: set[str]().union(*self.groups(column)) for column in self.columns}

    def with_text(self, names: Iterable[str]) -> Layout:
        return replace(self, text=frozenset(map(folded, names)))

    def split_off(self, partition: dict[str, str]) -> tuple[Layout, dict[str, str]]:
        """What a file must still have, given its `key=value` folders, and the columns that those can supply."""
        keys = {folded(key): value for key, value in partition.items()}
        # A folder's date is too coarse to stand in for times whose column was merely not recognised.
        groups = {column: self.groups(column)[: 1 if column == "ts" else None] for column in self.columns}
        supplied = {
            column: keys[key] for column in groups for group in groups[column][::-1] for key in group & keys.keys()
        }
        return replace(self, supplied=tuple(supplied)), supplied


EVENT_LAYOUT = Layout(("user_id", "ts"), ("action", "item_id", "source", "event_id"), keeps_others=False)
LABEL_LAYOUT = Layout(("user_id", "ts", "label"), ("item_id", "split"))
ROW_LAYOUT = Layout(("user_id", "ts"), ("item_id",), is_asked=True)
USER_LIST_LAYOUT = Layout(("user_id",), is_strict=True)
ATTRIBUTE_LAYOUTS = {key: Layout((key,), ("ts",)) for key in ("item_id", "user_id")}
