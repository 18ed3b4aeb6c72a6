"""Requests and answers, in KServe's V1 protocol."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from ugl.data.reading import limits
from ugl.data.reading.columns import snake_case
from ugl.data.reading.times import EARLIEST, LATEST, epoch_micros
from ugl.data.reading.values import as_numbers, parse_property
from ugl.features.properties import Property
from ugl.schema.errors import InputError
from ugl.schema.tables import NO_SOURCE, ONLY_ACTION, ONLY_ITEM
from ugl.schema.time import instant, micros
from ugl.scoring.online.edition import Edition
from ugl.scoring.online.request_log import FreshEvent

MAX_BYTES = 2**20
MAX_INSTANCES = 1_000
MAX_EVENTS = 2_000
MAX_TOP = 1_000
USUALLY = 0.99
Status = Literal["ok", "stale", "unknown_user", "unknown_item", "unknown_user_and_item"]


def _as_id(value: str | int) -> str:
    text = str(value).strip()
    if not 0 < len(text.encode()) <= limits.ID_BYTES or "\0" in text:
        raise ValueError(f"an ID is text of 1 to {limits.ID_BYTES:,} bytes")
    return text


Id = Annotated[StrictStr | StrictInt, AfterValidator(_as_id)]
Time = Annotated[
    StrictStr | StrictInt | StrictFloat, Field(description="ISO 8601, or seconds to nanoseconds since 1970")
]
Cell = StrictStr | StrictBool | StrictInt | StrictFloat | None


class Instance(BaseModel):
    """A row to score. Further keys are the context columns of the task's labels."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Cell]

    user_id: Id
    item_id: Id | None = None
    ts: Time | None = Field(None, description="By default now")


class Event(BaseModel):
    """One since the last refresh. Further keys are its properties."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Cell]

    user_id: Id
    ts: Time
    action: Id | None = None
    item_id: Id | None = None
    source: StrictStr | None = None
    event_id: Id | None = None


class Fresh(BaseModel):
    model_config = ConfigDict(extra="forbid")

    events: list[Event] = Field(default_factory=list, max_length=MAX_EVENTS)


class PredictRequest(Fresh):
    instances: list[Instance] = Field(min_length=1, max_length=MAX_INSTANCES)


class TopItemsRequest(Fresh):
    user_id: Id
    top: int = Field(10, ge=1, le=MAX_TOP)
    new: bool = Field(False, description="Leave out what the user has had")


class Prediction(BaseModel):
    score: float
    status: Status


class Answer(BaseModel):
    model_name: str
    model_version: int
    as_of: datetime


class PredictResponse(Answer):
    predictions: list[Prediction]


class TopItem(BaseModel):
    rank: int
    item_id: str
    score: float


class TopItemsResponse(Answer):
    status: Status
    items: list[TopItem]


class Failure(BaseModel):
    error: str


def moment(value: str | float, zone: str | None) -> int:
    """A time without a zone is in that of the training log."""
    try:
        if isinstance(value, str) and not value.isdigit():
            written = datetime.fromisoformat(value)
            found = micros(written if written.tzinfo else written.replace(tzinfo=ZoneInfo(zone or "UTC")))
        else:
            found = int(epoch_micros(np.array(value if isinstance(value, float) else int(value))))
        if micros(EARLIEST) <= found < micros(LATEST):
            return found
    except ValueError, OverflowError, TypeError:
        pass
    raise InputError(f"Cannot read the time {value!r:.60}. Write it as 2026-01-31T09:00:00Z, or as seconds since 1970.")


def row_times(instances: list[Instance], edition: Edition, zone: str | None) -> np.ndarray:
    as_of = micros(edition.as_of)
    now = max(time.time_ns() // 1000, as_of)
    read = {ts: now if ts is None else moment(ts, zone) for ts in {each.ts for each in instances}}
    if (first := min(read.values())) < as_of:
        raise InputError(
            f"The time {instant(first):%F %T} UTC is before the served as-of time, {edition.as_of:%F %T} UTC, so its "
            "score would know what came after it. Use `ugl predict` for the past."
        )
    return np.array([read[each.ts] for each in instances])


def fresh_events(events: list[Event], edition: Edition, zone: str | None) -> list[FreshEvent]:
    """A column that the log lacks is not read. Repeats under one `event_id` count once."""
    has_actions = edition.actions != [ONLY_ACTION]
    has_items = edition.items != [ONLY_ITEM]
    only_action, only_item, only_source = (
        names[0] if len(names) == 1 else None for names in (edition.actions, edition.items, edition.sources)
    )
    found: dict[object, FreshEvent] = {}
    for place, event in enumerate(events):
        if not (action := (event.action if has_actions else None) or only_action):
            raise InputError(f"events.{place} has no `action`.")
        item = (event.item_id if has_items else None) or only_item or ONLY_ITEM
        properties = {snake_case(name): value for name, value in (event.model_extra or {}).items()}
        source = event.source or only_source or NO_SOURCE
        fresh = FreshEvent(str(event.user_id), moment(event.ts, zone), str(action), str(item), source, properties)
        found.setdefault((event.event_id, *fresh[:4]) if event.event_id else place, fresh)
    return list(found.values())


def check_properties(events: Sequence[FreshEvent], properties: list[Property]) -> None:
    """In a log a few such cells do no harm. In a request they are most likely the caller's mistake."""
    for read in properties:
        for event in events:
            if read.name not in event.properties and read.shares.get(event.action, 0) > USUALLY:
                raise InputError(f"An event {event.action!r} has no {read.name!r}. Give null if it is unknown.")
        texts = [cell for event in events if isinstance(cell := event.properties.get(read.name), str)]
        if (
            read.values is None
            and texts
            and (is_stray := as_numbers(parse_property(pa.chunked_array([texts])).cast(pa.string()))[1]).any()
        ):
            raise InputError(f"{read.name!r} is a number, and an event has {texts[is_stray.argmax()]!r:.60}.")
