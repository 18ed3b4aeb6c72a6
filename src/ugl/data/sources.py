"""Which tables a run reads: those given, else those in the config, else the simulator's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ugl.config import Config
from ugl.config.inputs import InputConfig, InputFile, LogTask
from ugl.data.examples.simulate import simulate
from ugl.data.reading.columns import ATTRIBUTE_LAYOUTS, EVENT_LAYOUT, LABEL_LAYOUT
from ugl.data.reading.reader import Reader, TableSource, each_source, is_path
from ugl.data.tables import parse_time
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError


@dataclass(frozen=True)
class Sources:
    events: Sequence[TableSource]
    labels: dict[str, TableSource | None]
    """By task, the main one first. None for a task that is derived from the log."""
    items: TableSource | None
    users: TableSource | None

    @classmethod
    def of(
        cls,
        events: Sequence[TableSource],
        labels: TableSource | None,
        items: TableSource | None,
        users: TableSource | None,
        config: Config,
        task: str | None = None,
    ) -> Self:
        """`labels` are those of the main task, which `task` names."""
        main, *others = config.task_names(task, has_labels=labels is not None)
        given = {main: labels} | dict.fromkeys(others)
        sources = cls(
            list(events) or [entry.path for entry in config.input.events],
            {name: _either(source, config.for_task(name).input.labels) for name, source in given.items()},
            _either(items, config.input.items),
            _either(users, config.input.users),
        )
        if not sources.events and any(table is not None for table in sources.beside_events):
            raise InputError("Labels, items and users need the log that they belong to. Give it with --events.")
        return sources

    @property
    def beside_events(self) -> list[TableSource | None]:
        return [*self.labels.values(), self.items, self.users]

    def labels_title(self, task: str) -> str:
        return "labels" if len(self.labels) == 1 else f"labels of {task}"

    @property
    def names(self) -> dict[str, list[str]]:
        """By table, for a person to read."""
        labels = {self.labels_title(task): source for task, source in self.labels.items()}
        tables = {"events": list(self.events) or "the simulator", **labels, "items": self.items, "users": self.users}
        return {
            table: [_address(str(each)) if is_path(each) else "a data frame" for each in each_source(source)]
            for table, source in tables.items()
            if source is not None
        }

    def check(self, config: Config) -> None:
        """Answer a missing file or column at once, reading no rows."""
        settings = config.input
        Reader(self.events, EVENT_LAYOUT, settings).check()
        for name, labels in self.labels.items():
            Reader(labels, LABEL_LAYOUT, config.for_task(name).input).check()
        Reader(self.items, ATTRIBUTE_LAYOUTS["item_id"], settings).check()
        Reader(self.users, ATTRIBUTE_LAYOUTS["user_id"], settings).check()
        if settings.as_of:
            parse_time(settings.as_of, settings)

    def simulated(self, config: Config) -> tuple[Self, Config]:
        """A task is ad clicks, unless the config describes it. Settings meant for a user's files do not apply."""
        made = simulate()
        labels = {
            name: None if config.for_task(name).task.model_fields_set & set(LogTask.model_fields) else made.labels
            for name in self.labels
        }
        plain = config.model_copy(
            update={"input": InputConfig(as_of=config.input.as_of).without_users(config.input.erased)}
        )
        return replace(self, events=[made.events], labels=labels, items=made.items, users=made.users), plain


def _either(given: TableSource | None, entry: InputFile | None) -> TableSource | None:
    return entry.path if given is None and entry else given


def _address(path: str) -> str:
    return redact(path if "://" in path else str(Path(path).expanduser().absolute()))
