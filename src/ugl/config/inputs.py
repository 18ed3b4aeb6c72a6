"""Settings of reading, labelling and validating."""

import codecs
from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, PrivateAttr, model_validator

from ugl.config.base import Settings


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is no time zone; use a name such as UTC or Europe/Berlin") from None


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is no encoding; use a name such as utf-8, utf-16 or cp1252") from None


def _delimiter(text: str) -> str:
    if not text or set(text) & set('"\r\n'):
        raise ValueError("a delimiter is one or more characters, and no quote or line break")
    return text.replace("\\t", "\t")


def _as_text(value: Any) -> Any:
    """YAML turns an unquoted time into a date or a number."""
    return str(value) if isinstance(value, date | datetime | int) else value


Column = Literal["user_id", "action", "item_id", "ts", "source", "event_id", "label", "split"]
Share = Annotated[float, Field(ge=0, le=1)]
Horizon = Annotated[float, Field(ge=0.001, le=3650)]


class FileFormat(Settings):
    """How to read a table."""

    columns: dict[Column, str | Annotated[tuple[str, ...], Field(min_length=1)] | None] = Field(default_factory=dict)
    """ugl's name for a column, and the file's: one, several that fill each other's blanks, or null for none."""
    header: tuple[str, ...] | None = None
    """The column names of a delimited file that has no header row."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """By default a comma, semicolon, tab, bar or `::`, whichever gives the header."""
    quoting: bool | None = None
    """False if a quote is a character like any other."""
    guests: tuple[Annotated[str, BeforeValidator(_as_text)], ...] | None = None
    """The events' user IDs that stand for nobody. By default a word such as `NA` or 0, if it is all over the log."""
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The zone of times that name none. UTC by default."""
    date_order: Literal["day_first", "month_first"] | None = None
    """Needed only when no date in the column settles it."""
    time_format: str | None = None
    """A strptime format, for times in none of the usual forms; or `epoch`, for numbers since 1970."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """UTF-8 by default."""


class InputFile(FileFormat):
    """A file, folder or glob. What it leaves unset is taken from the `input` section."""

    path: str
    source: str | None = None
    """The behaviour source of its events, unless a column says."""
    action: str | None = None
    """The action of its events, unless a column says."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class InputConfig(FileFormat):
    events: Annotated[
        tuple[InputFile, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
    ] = ()
    labels: InputFile | None = None
    items: InputFile | None = None
    users: InputFile | None = None
    properties: tuple[str, ...] | None = None
    """The further columns of the events to read as their properties. By default all."""
    as_of: Annotated[str | None, BeforeValidator(_as_text)] = None
    """Train on the events before this time. By default, just after the last plausible event."""
    max_bad_share: Share = 0.02
    """The share of a table's rows that may be set aside before reading stops."""
    _erased: frozenset[bytes] = PrivateAttr(frozenset())
    _is_trained: bool = PrivateAttr(False)
    _unused: frozenset[str] = PrivateAttr(frozenset())

    @property
    def is_trained(self) -> bool:
        """Whether the entries of `events` are a model's, and not the user's present ones."""
        return self._is_trained

    @property
    def unused(self) -> frozenset[str]:
        """The event columns that a model was trained without, and that are thus not looked for."""
        return self._unused

    def without_columns(self, unused: Iterable[str]) -> Self:
        config = self.model_copy()
        config._unused = frozenset(unused)
        return config

    @property
    def erased(self) -> frozenset[bytes]:
        """Hashes of the users whose rows are never read. It is no setting, and is not stored."""
        return self._erased

    def without_users(self, erased: frozenset[bytes]) -> Self:
        config = self.model_copy()
        config._erased = erased
        return config

    def form_of(self, entry: InputFile | None) -> InputFile:
        """A file's own entry, over the settings that all files share."""
        entry = entry or InputFile(path="")
        shared = self.model_dump(include=set(FileFormat.model_fields))
        columns = self.columns | entry.columns
        return InputFile.model_validate(shared | entry.model_dump(exclude_none=True) | {"columns": columns})

    def of_rows(self) -> FileFormat:
        """How a table of users and times is read: as the labels were, or else as the log's one entry was."""
        entry = self.labels or (self.events[0] if len(self.events) == 1 else None)
        layout = {"header", "delimiter", "quoting"}  # of that file alone
        return FileFormat(**self.form_of(entry).model_dump(include=FileFormat.model_fields.keys() - layout))

    def over(self, trained: InputConfig) -> Self:
        """With the settings of training for all that this one leaves unset."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        # What this one says of all files also beats what training said of one.
        overruled = dict.fromkeys(given.keys() & FileFormat.model_fields.keys())

        def entry(file: InputFile) -> InputFile:
            return file.model_copy(update=overruled | {"columns": file.columns | self.columns})

        entries = {name: (file := getattr(trained, name)) and entry(file) for name in ("labels", "items", "users")}
        inherited = dict(trained) | entries | {"events": tuple(map(entry, trained.events))}
        config = self.model_copy(update=inherited | given | {"columns": trained.columns | self.columns})
        config._is_trained = "events" not in given
        return config

    def with_properties(self, names: Iterable[str]) -> Self:
        return self.model_copy(update={"properties": tuple(names)})


class LogTask(Settings):
    """A task whose labels come from the log."""

    kind: Literal["churn", "conversion", "category", "sampled_clicks", "amount"]
    horizon_days: Horizon | None = None
    """The length of the outcome window. By default 14 days, or less on a short log."""
    action: str | None = None
    """The action that counts as a conversion or a click; for churn and category, the only one that counts."""
    item: str | None = None
    """Count this item's events alone."""
    property: str | None = None
    """The event property whose sum is the amount. Without one, the amount is the number of events."""

    @model_validator(mode="after")
    def _only_amounts_are_summed(self) -> Self:
        if self.property and self.kind != "amount":
            raise ValueError("`property` is summed, so it needs `kind: amount`")
        return self


class _ScoredTask(LogTask):
    """With a label table, only `horizon_days` (the labels' window), `negatives` and `kind: amount` apply."""

    kind: Literal["churn", "conversion", "sampled_clicks", "amount"] = "churn"
    negatives: int = Field(default=4, ge=1, le=100)
    """Negatives drawn for each click, when there are no impressions."""
    max_rows: PositiveInt = 200_000
    """The most label rows to derive for a task."""


class NamedTask(_ScoredTask):
    """An entry of `tasks`."""

    labels: InputFile | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_nothing(cls, value: Any) -> Any:
        return {} if value is None else value


class TaskConfig(_ScoredTask):
    """The task that `--task` names."""

    side_tasks: tuple[LogTask, ...] = Field(default=(), max_length=50)
    """More tasks on which each encoder is scored, frozen."""

    @model_validator(mode="after")
    def _side_tasks_are_about_users(self) -> Self:
        if any(task.kind in ("sampled_clicks", "amount") for task in self.side_tasks):
            raise ValueError("a side task is churn, conversion or category; other kinds belong in `tasks`")
        return self


class SampleConfig(Settings):
    """The budget of fitting. Past it, models are fitted on a sample of users; every user still gets a vector."""

    max_events: PositiveInt = 10_000_000
    """Of users drawn from the whole log, and again of labelled users."""
    max_rows: PositiveInt = 1_000_000
    """Of the labels that are given."""


class ValidationConfig(Settings):
    min_volume_share: Share = 0.25
    """A day with less than this share of the usual events is a lull. 0 turns the outage check off."""
    known_gaps: tuple[tuple[date, date], ...] = ()
    """First and last days (UTC) of lulls to accept. No derived label has its window in one."""
    max_duplicate_share: Share = 0.3
    """The share of events that may repeat another exactly."""
    min_known_user_share: Share = 0.2
    """The share of labelled users that the log must know."""
