"""An edition is a log as of one time, stored for look-up: a record for each user, and what is known of the items."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from ugl.data.log import EventLog, positions
from ugl.features.properties import Property
from ugl.schema.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "edition"
HEADER = np.dtype("<u4")
# The columns that are stored as codes, and the log's names for each.
NAMED = {"action": "actions", "item": "items", "source": "sources"}
# By the name of a table of user attributes, one user's rows in order of time.
UserAttributes = dict[str, list[dict[str, Any]]]


class Edition(BaseModel):
    """It names no user."""

    format_version: int = FORMAT_VERSION
    name: str
    as_of: datetime
    actions: list[str]
    items: list[str]
    sources: list[str]
    properties: list[Property]
    models: dict[str, str]
    """The versions that it can serve, each with the name of its table of user attributes, if any."""

    @classmethod
    def parse(cls, manifest: bytes) -> Self:
        content = json.loads(manifest)
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise InputError(f"The users' events were published in format {version}. Upgrade ugl.")
        return cls(**content)

    @cached_property
    def event_type(self) -> np.dtype:
        codes = [(column, np.min_scalar_type(len(getattr(self, names)))) for column, names in NAMED.items()]
        values = [(each.key, "<f8" if each.values is None else "i1") for each in self.properties]
        return np.dtype([("ts", "<i8"), *codes, *values])

    def records(self, log: EventLog, attributes: Mapping[str, UserAttributes]) -> Iterator[tuple[str, bytes]]:
        """The length of some JSON with the user's attributes, that JSON, and the user's events."""
        events = np.empty(len(log), self.event_type)
        events["ts"] = log.ts
        for column, names in NAMED.items():
            events[column] = positions(getattr(log, names), pa.array(getattr(self, names), pa.string()))[
                getattr(log, column)
            ]
        for each in self.properties:
            events[each.key] = each.read(log)
        content = events.tobytes()
        bounds = (log.offsets * events.itemsize).tolist()
        for user, first, end in zip(log.users.to_pylist(), bounds, bounds[1:], strict=False):
            own = json.dumps(attributes[user], separators=(",", ":")).encode() if user in attributes else b""
            yield user, len(own).to_bytes(HEADER.itemsize, "little") + own + content[first:end]

    def read(self, record: bytes | None) -> tuple[np.ndarray, UserAttributes]:
        if record is None:
            return np.empty(0, self.event_type), {}
        end = HEADER.itemsize + int.from_bytes(record[: HEADER.itemsize], "little")
        return np.frombuffer(record, self.event_type, offset=end), json.loads(record[HEADER.itemsize : end] or "{}")
