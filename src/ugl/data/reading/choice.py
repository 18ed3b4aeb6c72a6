"""Which of a file's columns is which: by their names, where what they hold agrees."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from ugl.config.inputs import FileFormat
from ugl.data.reading import limits
from ugl.data.reading.cells import Cells, text_table
from ugl.data.reading.columns import DATE_PART, FALLBACKS, NAMELESS, NAMES, Layout, folded, leaf, snake_case
from ugl.data.reading.content import ENOUGH_ROWS, Content
from ugl.data.reading.nesting import exploded, list_of
from ugl.data.reading.values import has_decimal_commas
from ugl.runtime.spelling import listing, nearest
from ugl.schema.errors import InputError
from ugl.schema.tables import PROPERTY

log = logging.getLogger(__name__)
# The usual names of these count inside a record too.
NESTED = ("user_id", "ts", "action", "item_id")
TITLES = {"user_id": "user", "action": "action", "item_id": "item", "source": "source", "event_id": "event ID"}


@dataclass(frozen=True)
class Choice:
    header: list[str]
    columns: dict[str, list[int]]
    """By the name that a column gets, its position and those that fill its blanks."""
    members: set[int]
    """The positions that lie in the list of events, if a record has one."""
    has_decimal_commas: bool
    guests: list[str]
    """User IDs that count as blank."""
    listed: str
    """A list without times, each of whose entries repeats its record's event."""

    @property
    def positions(self) -> list[int]:
        return sorted({at for positions in self.columns.values() for at in positions})

    def named(self, column: str) -> str:
        return ", or where blank ".join(repr(self.header[at].strip()[:60]) for at in self.columns[column])

    def sentence(self, time: str) -> str:
        parts = [
            f"{title} = {self.named(column) if column in self.columns else 'none'}"
            for column, title in TITLES.items()
            if column in self.columns or column in NESTED
        ]
        date = f"{self.named(DATE_PART)} and " if DATE_PART in self.columns else ""
        parts += [f"time = {date}{self.named('ts')}{time}"] if "ts" in self.columns else []
        parts += [f"the user {listing(self.guests)} is nobody (set input.guests: [] if not)"] * bool(self.guests)
        parts += [f"an event for each entry of {self.listed!r}"] * bool(self.listed)
        further = [self.header[at[0]] for name, at in self.columns.items() if name.startswith(PROPERTY)]
        ignored = [name for at, name in enumerate(self.header) if at not in self.positions and folded(name)]
        parts += [
            f"{title}: {listing(names)}" for title, names in (("properties", further), ("ignored", ignored)) if names
        ]
        return "; ".join(parts) + "."


class Chooser:
    def __init__(self, sample: Cells, layout: Layout, form: FileFormat) -> None:
        self.file = sample.name
        self.layout = layout
        self.form = form
        self.is_text = sample.is_text
        self.header = sample.table.column_names
        self.names = list(map(folded, self.header))
        self.members = self._event_list(sample.table.schema)
        self.list_name = list_of(sample.table.schema[min(self.members)]) if self.members else ""
        self.content = Content(exploded(sample, self.members, keeps_empty=True).table, form)
        self.chosen: dict[str, list[int]] = {}

    def choose(self) -> Choice:
        layout = self.layout
        for column in layout.columns:
            if positions := self._find(column):
                self.chosen[column] = positions
        self._check_header()
        for column in layout.columns:
            if column not in self.chosen:
                self._check_absent(column)
        if "ts" in self.chosen:
            self._refine_time()
        if not layout.keeps_others:
            self._check_user()
        columns = self._with_others() if layout.keeps_others else self.chosen | self._properties()
        others = [column for at, column in enumerate(self.content.table.columns) if at not in self._used]
        is_european = self.is_text and any(map(has_decimal_commas, others))
        listed = "" if self._wrapper else self.list_name
        return Choice(self.header, columns, self.members, is_european, self._guests(), listed)

    def _guests(self) -> list[str]:
        if self.layout.keeps_others or "user_id" not in self.chosen:
            return []
        found = self.form.guests
        return self.content.placeholders(self.chosen["user_id"][0]) if found is None else list(found)

    def _check_user(self) -> None:
        """A till's or a clerk's ID is on few of the events, where another column names everyone."""
        content = self.content
        positions = self.chosen.get("user_id", [])
        if not positions or self.layout.mapped("user_id") or self.names[positions[0]] == "userid":
            return
        if sum(map(content.filled, positions)) >= len(content.table) / 2:
            return
        most = max(map(content.distinct, positions))
        rivals = [at for at in self._spare if content.may_be_user(at) and content.distinct(at) > 2 * most]
        if rivals := [at for at in rivals if content.filled(at) > len(content.table) / 2]:
            names = [self.header[at] for at in rivals]
            raise InputError(
                f"{self.file}: {self.header[positions[0]]!r} is blank in most rows, and {listing(names)} may name the "
                f"user instead. Choose in the config: {_setting('user_id', names[0])}"
            )

    @property
    def _wrapper(self) -> str:
        """What the names in a list of events begin with."""
        return f"{self.list_name}." if self.members.intersection(self.chosen.get("ts", ())) else ""

    @property
    def _used(self) -> set[int]:
        return {at for positions in self.chosen.values() for at in positions}

    @property
    def _spare(self) -> list[int]:
        used = self._used
        kinds = self.content.table.schema.types
        is_plain = [not pa.types.is_nested(kind) for kind in kinds]
        return [at for at, name in enumerate(self.header) if at not in used and is_plain[at] and not _is_nameless(name)]

    def _event_list(self, schema: pa.Schema) -> set[int]:
        """The list that a mapped column lies in; or else the one whose records have a time."""
        layout = self.layout
        lists = [list_of(field) for field in schema]
        mapped = {folded(name) for column in layout.columns for name in layout.mapped(column)}
        times = set() if layout.mapped("ts") else set[str]().union(*layout.groups("ts")[:-1])
        found = {each for each, name in zip(lists, self.names, strict=True) if each and name in mapped}
        found = found or {each for each, name in zip(lists, self.header, strict=True) if each and leaf(name) in times}
        if len(found) > 1:
            raise InputError(
                f"{self.file}: the lists {listing(sorted(found))} could each hold the events. "
                f"Map the columns of one in the config, such as {_setting('ts', min(found) + '.NAME')}"
            )
        return {at for at, each in enumerate(lists) if each in found}

    def _candidates(self, column: str, groups: list[set[str]]) -> Iterator[list[int]]:
        """An event's own fields come before its record's, and those before the fields of records inside it."""
        spare = self._spare
        nested = self.layout.is_flattened and (column in NESTED or column == "event_id")
        leaves = [
            leaf(name) if nested and (column in NESTED or leaf(name) != "eventid") else "" for name in self.header
        ]
        tiers = [(leaves, [at for at in spare if at in self.members]), (self.names, spare), (leaves, spare)]
        return ([at for at in among if names[at] in group] for names, among in tiers for group in groups)

    def _find(self, column: str) -> list[int]:
        layout = self.layout
        mapped = [self._exactly(name) for name in layout.mapped(column)]
        if any(mapped):
            return [self._only(column, positions) for positions in mapped if positions]
        groups = layout.groups(column)
        fallbacks = [{name} for name in FALLBACKS.get(column, "").split()] if groups and not layout.keeps_others else []
        groups += fallbacks if column == "action" else []
        if column == "event_id" and groups and "receivedat" in self.names:  # as in Segment's warehouse tables
            groups.append({"id"})
        named = [each for each in self._candidates(column, groups) if each]
        agreeing = ([at for at in each if self._agrees(column, at, named)] for each in named)
        # A time that cannot be read is still the time, if there is no other: its rows say why.
        if not (positions := next(filter(None, agreeing), named[0] if named and column == "ts" else None)):
            return []
        depth = min(self.header[at].count(".") for at in positions)
        positions = [at for at in positions if self.header[at].count(".") == depth]
        if column == "ts" and len({self.names[at] for at in positions}) > 1:
            positions = list(filter(self.content.is_fine, positions)) or positions
        first = self._only(column, positions)
        others = (at for each in self._candidates(column, fallbacks) for at in each if at != first)
        return [first, *list(others)[:1]]

    def _exactly(self, name: str) -> list[int]:
        same = [at for at, each in enumerate(self.names) if each == folded(name)]
        return [at for at in same if self.header[at] == name] or same

    def _agrees(self, column: str, at: int, rivals: list[list[int]]) -> bool:
        content = self.content
        if self.layout.keeps_others and column != "ts":
            return True
        others = [other for each in rivals for other in each if other != at]
        if self.header[at].endswith("$user_id") and any(leaf(self.header[each]) == "distinctid" for each in others):
            return False  # Mixpanel has resolved the other one.
        if column == "item_id" and self.names[at] == "appid" and content.distinct(at) == 1 < len(content.table):
            return not any(content.distinct(each) > 1 and content.agrees(column, each, self.chosen) for each in others)
        if column == "user_id" and self.names[at] != "userid" and content.filled(at) >= ENOUGH_ROWS:
            # One value throughout is a tenant or an app, if another column tells users apart.
            return content.distinct(at) > 1 or all(content.distinct(other) <= 1 for each in rivals for other in each)
        is_settled = column == "ts" and len({other for each in rivals for other in each}) == 1
        return (
            is_settled or (self.names[at] == column and column != "event_id") or content.agrees(column, at, self.chosen)
        )

    def _only(self, column: str, positions: list[int]) -> int:
        positions = [at for at in positions if self.header[at] == column] or positions
        if len(positions) > 1:
            names = [self.header[at].strip() for at in positions]
            raise InputError(
                f"{self.file}: the columns {listing(names)} could each be {column}.{self._first_row(positions)} "
                f"Remove one, or choose in the config: {_setting(column, names[0])}"
            )
        return positions[0]

    def _refine_time(self) -> None:
        at, *_ = self.chosen["ts"]
        content = self.content
        dates = [other for other in self._spare if self.names[other] in NAMES["ts"][-1].split()]
        if dates and content.holds_clocks(at):
            self.chosen[DATE_PART] = dates[:1]
        elif not (self.layout.keeps_others or self.layout.mapped("ts") or self.names[at] == "ts"):
            rivals = list(filter(content.holds_times, self._spare))
            if (
                rivals
                and not content.is_fine(at)
                and (finer := [each for each in rivals if content.is_finer(each, at)])
            ):
                self.chosen["ts"] = [self._only("ts", finer)]
            clocks = [each for each in self._spare if self.names[each] == "time" and content.holds_clocks(each)]
            if clocks and self.chosen["ts"] == [at] and not content.is_fine(at):
                self.chosen |= {"ts": clocks[:1], DATE_PART: [at]}

    def _check_header(self) -> None:
        """A first row that holds a time is an event, whatever the config maps to its cells."""
        if self.form.header or not self.is_text or "ts" not in self.layout.required:
            return
        suspects = self.chosen["ts"][:1] if "ts" in self.chosen else range(len(self.header))
        first = Content(text_table([self.header], self.header), self.form)
        if times := [
            at for at in suspects if re.search(r"\d{4}|\d:\d", self.header[at]) and first.times(at) is not None
        ]:
            names = ["ts" if at == times[-1] else f"column_{at + 1}" for at in range(len(self.header))]
            raise InputError(
                f"{self.file} has no header: its first row is {listing(self.header)}. Name its columns in the config, "
                f"with {', '.join(self.layout.columns[:4])} where they belong: input: {{header: [{', '.join(names)}]}}"
                + self._delimiter_advice
            )

    def _check_absent(self, column: str) -> None:
        """An optional column may be missing, unless it looks misspelt or an event file was said to have it."""
        layout = self.layout
        required = column in layout.required
        if column in layout.supplied or not (required or layout.groups(column)):
            return
        wanted = next(iter(layout.mapped(column)), column)
        spare = [at for at in self._spare if not layout.knows(self.header[at])]
        misspelt = nearest(wanted, [self.header[at] for at in spare], 0.8 if required or wanted != column else 0.9)
        if not (required or misspelt or (layout.mapped(column) and not layout.keeps_others)):
            return
        holds = {"ts": self.content.holds_times, "user_id": self.content.may_be_user}.get(column)
        guesses = [misspelt] if misspelt else [self.header[at] for at in self._spare if holds and holds(at)]
        guess = guesses[0] if len(guesses) == 1 else "NAME"
        if layout.is_strict and len(self.header) == 1:
            raise InputError(f"{self.file} begins with {self.header[0]!r:.60}. Give it the header `{wanted}`.")
        if (outer := wanted.rpartition(".")[0]) in self.header:
            raise InputError(
                f"{self.file} has no column {wanted!r}: text in {outer!r} is not read as JSON. "
                "Export the field as a column of its own, or the file as JSON Lines or Parquet."
            )
        raise InputError(
            f"{self.file} has no column {wanted!r}. "
            + (f"Did you mean {' or '.join(map(repr, guesses[:5]))}? " if guesses else "")
            + f"Its columns are {listing([name.strip() for name in self.header])}."
            + self._first_row(list(range(len(self.header))))
            + f" Rename one, or map it in the config: {_setting(column, guess)}"
            + ("" if required else f" ({column}: null if there is none)")
            + self._delimiter_advice
        )

    @property
    def _delimiter_advice(self) -> str:
        return " If these are several columns, set input.delimiter." if self.is_text and len(self.header) == 1 else ""

    def _first_row(self, positions: list[int]) -> str:
        with suppress(IndexError):
            return f" The first row has {listing([self.content.text(at)[0].as_py() or '' for at in positions[:21]])}."
        return ""

    def _properties(self) -> dict[str, list[int]]:
        """Unless asked for, a column that is named like an ID, a time or a label is none: it may tell the future."""
        layout = self.layout
        spare = defaultdict(list)
        # A batch of events has the same properties as the events one by one.
        header = [name.removeprefix(self._wrapper) for name in self.header]
        inside = {header[at] for at in self.members}
        for at in [at for at in self._spare if at in self.members or header[at] not in inside]:
            spare[folded(header[at])].append(at)
        if layout.properties is None:
            reserved = {name for groups in NAMES.values() for group in groups for name in group.split()}
            reserved |= {folded(name) for column in layout.mapping for name in layout.mapped(column)}
            headers = [header[spare[name][0]] for name in sorted(spare.keys() - reserved)]
            usable = [name for name in headers if leaf(name) not in reserved]
            wanted = sorted(usable, key=lambda name: name.count("."))[: limits.PROPERTIES]
        else:
            wanted = [name for name in layout.properties if folded(name) in spare]
        found = {}
        for name in wanted:
            if len(positions := spare[folded(name)]) == 1:
                found[PROPERTY + snake_case(name)] = positions
                continue
            names = listing([self.header[at] for at in positions])
            alike = f"{self.file}: the columns {names} could each be {snake_case(name)}"
            if layout.properties is not None:
                raise InputError(f"{alike}. Rename or remove one.")
            log.warning("%s, so none is used. Rename one.", alike)
        return found

    def _with_others(self) -> dict[str, list[int]]:
        """Every named column, in the file's order."""
        used = self._used
        others = [
            (name.strip(), at) for at, name in enumerate(self.header) if at not in used and not _is_nameless(name)
        ]
        # A column that the mapping passed over must not be mistaken for the one whose name it has.
        others = [(f"other_{name}" if name in self.layout.columns else name, at) for name, at in others]
        if repeated := [name for name, count in Counter(name for name, _ in others).items() if count > 1]:
            raise InputError(f"{self.file} has more than one column named {listing(repeated)}. Rename or remove one.")
        return dict(sorted([*self.chosen.items(), *((name, [at]) for name, at in others)], key=lambda each: each[1]))


def _is_nameless(name: str) -> bool:
    return bool(re.fullmatch(NAMELESS, name.strip()))


def _setting(column: str, name: str) -> str:
    return f"input: {{columns: {{{column}: {name.strip()[:60]!r}}}}}"
