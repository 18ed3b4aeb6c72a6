"""A stored model's label: what it is, what it was fitted on, and which files make it whole."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ugl.config import Config
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError
from ugl.schema.results import Record, Task

FORMAT_VERSION = 2  # 1 lacks only settings whose defaults describe it


def _without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"path": redact(settings["path"])} if isinstance(settings.get("path"), str) else settings


class BundleInfo(Record):
    file_name = "bundle.json"

    format_version: int = FORMAT_VERSION
    candidate: str
    cutoff: datetime
    """Nothing at or after this time was fitted on."""
    task: Task | None
    config: Config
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
            version = json.loads((folder / cls.file_name).read_bytes())["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"The model {folder} has format {version}; this ugl reads up to {FORMAT_VERSION}. Upgrade ugl."
                )
            info = super().read(folder)
            for name, expected in info.files.items():
                if digest(folder / name) != expected:
                    raise ValueError(f"{name} has changed since it was written")
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"The model in {folder} is damaged: {error}. Restore it, or train again.") from None
        return info
