"""Which of a file's columns is which."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ugl.data.reading import limits
from ugl.runtime.spelling import listing, nearest
from ugl.schema.errors import InputError
from ugl.schema.tables import PROPERTY

log = logging.getLogger(__name__)
# The obvious names of each column, as `folded` spells them. A group counts only if no earlier one is present.
NAMES = {
    "user_id": (
        "userid",
        "playerid customerid visitorid memberid personid uid user player customer",
        "accountid clientid steamid distinctid userpseudoid",
    ),
    "item_id": ("itemid", "gameid productid item game product", "appid adid articleid contentid movieid sku"),
    "action": ("action", "event eventtype eventname actiontype actionname behavior behaviour behaviortype", "activity"),
    "ts": (
        "ts",
        "timestamp eventtimestamp eventtime eventts datetime timestamputc timestampms",
        "time occurredat createdat unixtime",
        "date eventdate day dt",
    ),
    "source": ("source",),
    "event_id": ("eventid", "eventuuid"),
    "label": ("label", "clicked click isclick churned churn converted conversion", "target outcome y"),
    "split": ("split",),
}
# The name under which a date column travels when the time of day has a column of its own.
DATE_PART = "ts (date)"
# pandas writes its index under no name.
NAMELESS = r"|Unnamed: \d+|__index_level_\d+__"


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def snake_case(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_")


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of table has, and the user's names for them."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    keeps_others: bool = True
    mapping: Mapping[Any, str | None] = field(default_factory=dict)
    supplied: tuple[str, ...] = ()
    text: frozenset[str] = frozenset()
    """Further columns that held text in training, so that 1.10 stays 1.10 whatever the other rows hold."""
    is_asked: bool = False
    """Each row needs an answer."""
    is_strict: bool = False
    """A column is found by its mapped name or ugl's own. Other usual names must leave no doubt."""
    properties: tuple[str, ...] | None = ()
    """The further columns to read as event properties; None for all."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    def with_text(self, names: Iterable[str]) -> "Layout":
        return replace(self, text=frozenset(map(folded, names)))

    def split_off(self, partition: dict[str, str]) -> tuple["Layout", dict[str, str]]:
        """What a file must still have, given its `key=value` folders, and the columns that those can supply."""
        keys = list(partition)
        found = {column: keys[at] for column in self.columns for at in self._find(column, keys)}
        supplied = {column: partition[key] for column, key in found.items()}
        # A folder's date is too coarse to stand in for times whose column was merely not recognised.
        if folded(found.get("ts", "")) != folded(self.mapping.get("ts") or "ts"):
            supplied.pop("ts", None)
        return replace(self, supplied=tuple(supplied)), supplied

    def likeness(self, header: Sequence[str]) -> tuple[int, int]:
        """How much a row looks like this table's header."""
        names = {folded(cell[:200]) for cell in header}
        known = sum(any(names & group for group in self._groups(column)) for column in self.columns)
        return known, len(names - {""})

    def fits(self, header: Sequence[str]) -> bool:
        return all(self._find(column, header) for column in self.required)

    def resolve(self, header: Sequence[str], file: str) -> dict[str, int]:
        """The position of each column to read, under the name that it gets."""
        if len(header) > limits.COLUMNS:
            raise InputError(f"{file} has {len(header):,} columns; the limit is {limits.COLUMNS:,}.")
        found = {column: self._find(column, header) for column in self.columns}
        spare = [name for at, name in enumerate(header) if folded(name) and [at] not in found.values()]
        for column, positions in found.items():
            if len(positions) > 1:
                names = [header[at].strip() for at in positions]
                raise InputError(
                    f"{file}: the columns {listing(names)} could each be {column}. "
                    f"Remove one, or choose in the config: {_setting(column, names[0])}"
                )
            if not positions:
                self._check_absent(column, spare, header, file)
        chosen = {column: positions[0] for column, positions in found.items() if positions}
        dates = [at for at, name in enumerate(header) if folded(name) == "date"]
        if "ts" in chosen and folded(header[chosen["ts"]]) == "time" and dates:
            chosen[DATE_PART] = dates[0]
        return (
            self._with_others(chosen, header, file)
            if self.keeps_others
            else chosen | self._properties(chosen, header, file)
        )

    def _groups(self, column: str) -> list[set[str]]:
        groups = [set(group.split()) for group in NAMES[column]]
        if self.is_strict:
            groups = groups[:1] if column in self.mapping else [groups[0], set().union(*groups)]
        elif column == "ts" and column in self.optional:
            groups = groups[:1]  # A `created_at` says nothing of when the other attributes were true.
        elif self.required == (column,):
            groups.append({"id"})
        if column not in self.mapping:
            return groups
        name = self.mapping[column]
        return [] if name is None else [{folded(name)}, *groups]

    def _find(self, column: str, header: Sequence[str]) -> list[int]:
        mapped = {other: folded(name) for other, name in self.mapping.items() if name}
        taken = {name for other, name in mapped.items() if other in self.columns}
        names = [folded(name) for name in header]
        for group in self._groups(column):
            allowed = group - (taken - {mapped.get(column)})
            if positions := [at for at, name in enumerate(names) if name in allowed]:
                return [at for at in positions if header[at] in (column, self.mapping.get(column))] or positions
        return []

    def _check_absent(self, column: str, spare: list[str], header: Sequence[str], file: str) -> None:
        """An optional column may be missing, unless it looks misspelt or an event file was said to have it."""
        wanted = self.mapping.get(column, column)
        required = column in self.required
        if column in self.supplied or (wanted is None and not required):
            return
        spellings = [wanted or column, *(name for group in NAMES[column][:2] for name in group.split())]
        guesses = (
            (nearest(name, spare, 0.75) for name in spellings) if required else [nearest(spellings[0], spare, 0.9)]
        )
        guess = next(filter(None, guesses), None)
        if not (required or guess or (column in self.mapping and not self.keeps_others)):
            return
        guess = guess or nearest(spellings[0], spare)
        raise InputError(
            f"{file} has no column {spellings[0]!r}. "
            + (f"Did you mean {guess!r}? " if guess else "")
            + f"Its columns are {listing([name.strip() for name in header])}. "
            + f"Rename one, or map it in the config: {_setting(column, guess or 'NAME')}"
            + ("" if required else f" ({column}: null if there is none)")
        )

    def _properties(self, chosen: dict[str, int], header: Sequence[str], file: str) -> dict[str, int]:
        """Unless asked for, a column that is named like an ID, a time or a label is none: it may tell the future."""
        spare = defaultdict(list)
        for at, name in enumerate(header):
            if at not in chosen.values() and folded(name) and not re.fullmatch(NAMELESS, name.strip()):
                spare[folded(name)].append(at)
        if self.properties is None:
            reserved = {name for groups in NAMES.values() for group in groups for name in group.split()}
            reserved |= {folded(name) for name in self.mapping.values() if name}
            wanted = [header[spare[name][0]] for name in sorted(spare.keys() - reserved)[: limits.PROPERTIES]]
        else:
            wanted = [name for name in self.properties if folded(name) in spare]
        found = {}
        for name in wanted:
            first, *others = spare[folded(name)]
            if not others:
                found[PROPERTY + snake_case(name)] = first
                continue
            names = listing([header[at] for at in (first, *others)])
            alike = f"{file}: the columns {names} could each be {snake_case(name)}"
            if self.properties is not None:
                raise InputError(f"{alike}. Rename or remove one.")
            log.warning("%s, so none is used. Rename one.", alike)
        return found

    def _with_others(self, chosen: dict[str, int], header: Sequence[str], file: str) -> dict[str, int]:
        """Every named column, in the file's order."""
        renamed = {at: column for column, at in chosen.items()}
        names = {
            at: renamed.get(at, name.strip())
            for at, name in enumerate(header)
            if at in renamed or not re.fullmatch(NAMELESS, name.strip())
        }
        # A column that the mapping passed over must not be mistaken for the one whose name it has.
        for at, name in names.items():
            if at not in renamed and name in self.columns:
                names[at] = f"other_{name}"
        if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
            raise InputError(f"{file} has more than one column named {listing(repeated)}. Rename or remove one.")
        return {name: at for at, name in names.items()}


EVENT_LAYOUT = Layout(("user_id", "ts"), ("action", "item_id", "source", "event_id"), keeps_others=False)
LABEL_LAYOUT = Layout(("user_id", "ts", "label"), ("item_id", "split"))
ROW_LAYOUT = Layout(("user_id", "ts"), ("item_id",), is_asked=True)
USER_LIST_LAYOUT = Layout(("user_id",), is_strict=True)
ATTRIBUTE_LAYOUTS = {key: Layout((key,), ("ts",)) for key in ("item_id", "user_id")}


def _setting(column: str, name: str) -> str:
    return f"input: {{columns: {{{column}: {name.strip()[:60]!r}}}}}"
