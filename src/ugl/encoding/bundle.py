"""A stored model's label: what it is, what it was fitted on, and which files make it whole."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ugl import __version__
from ugl.config import Config
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError
from ugl.schema.models import DEFAULT_TASK
from ugl.schema.resolution import Resolution
from ugl.schema.results import Record, Task

FORMAT_VERSION = 3


def _without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"path": redact(settings["path"])} if isinstance(settings.get("path"), str) else settings


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had one task, and one cutoff for the encoder and the scorer. Their encoders were all trained."""
    task = stored["task"] and Task(**stored["task"])
    if stored["config"].get("serving", {}).get("min_user_share") == 0.5:  # their default, and nobody's choice
        del stored["config"]["serving"]["min_user_share"]
    return stored | {
        "ugl_version": "0.1.0",
        "task_name": task and DEFAULT_TASK,
        "encoder_cutoff": stored["cutoff"],
        "simulated": bool(task and task.simulated),
    }


class BundleInfo(Record):
    file_name = "bundle.json"

    format_version: int = FORMAT_VERSION
    ugl_version: str = __version__
    candidate: str
    trained: bool = True
    """False for an encoder with its initial weights, which is only a control."""
    simulated: bool = False
    cutoff: datetime
    """Nothing at or after this time was fitted on."""
    encoder_cutoff: datetime
    """The same, for the encoder alone."""
    encoder_sha256: str | None = None
    """In a scorer's bundle, the digest of the encoder's."""
    task_name: str | None = None
    task: Task | None = None
    config: Config
    resolution: Resolution | None = None
    """Of the training log. Formats 1 and 2 took times as exact."""
    properties: list[str] = Field(default_factory=list)
    """The event properties that it reads."""
    reference: dict[str, Any] = Field(default_factory=dict)
    """The training data's `events_per_day` and `stage_mix`, against which drift is measured."""
    files: dict[str, str] = Field(default_factory=dict)

    def seal(self, folder: Path) -> None:
        """Write the label, last, with the digest of each file beside it."""
        files = {path.name: digest(path) for path in sorted(folder.iterdir()) if path.name != self.file_name}
        # The config may name its inputs by URIs with secrets in them.
        config = json.loads(self.config.model_dump_json(), object_hook=_without_secrets)
        self.model_copy(update={"files": files, "config": Config(**config)}).write(folder)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / cls.file_name).read_bytes())
            version = stored["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"The model {folder} has format {version}; this ugl reads up to {FORMAT_VERSION}. Upgrade ugl."
                )
            info = cls.model_validate(stored if version == FORMAT_VERSION else _upgraded(stored))
            for name, expected in info.files.items():
                if digest(folder / name) != expected:
                    raise ValueError(f"{name} has changed since it was written")
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"The model in {folder} is damaged: {error}. Restore it, or train again.") from None
        return info
