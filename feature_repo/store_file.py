"""Finds and reads the feature_store.yaml in use, without loading Feast."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import yaml

from ugl.runtime.home import create_home, home
from ugl.runtime.redaction import redact
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import InputError

CHOICE_VARIABLE = "FEAST_FS_YAML_FILE_PATH"
FILE_NAME = "feature_store.yaml"
POSTGRES_TIMEOUT = {"connect_timeout": 10}


@dataclass(frozen=True)
class StoreFile:
    path: Path
    # What the file's relative paths start from.
    folder: Path

    @classmethod
    def find(cls) -> Self:
        """The file that the environment names, or else the one in UGL_HOME, which need not exist yet."""
        chosen = os.environ.get(CHOICE_VARIABLE)
        path = Path(chosen).expanduser().absolute() if chosen else home() / "feast" / FILE_NAME
        return cls(path, path.parent)

    @classmethod
    def find_or_create(cls) -> Self:
        if (file := cls.find()).is_unwritten:
            _write_local_repo(create_home() / "feast")
        return file

    @property
    def is_unwritten(self) -> bool:
        return not os.environ.get(CHOICE_VARIABLE) and not self.path.exists()

    @cached_property
    def text(self) -> str:
        """With the environment's variables filled in, as Feast does it."""
        try:
            return os.path.expandvars(self.path.read_text(encoding="utf-8", errors="replace"))
        except OSError as error:
            raise InputError(f"Cannot read Feast's settings in {self.path}: {error.strerror}.") from None

    @property
    def content(self) -> dict[str, Any]:
        return _parse(self.text, self.path)

    def section(self, name: str, shorthand: str = "type") -> dict[str, Any]:
        """Feast lets one word stand for a whole section."""
        value = self.content.get(name) or {}
        return dict(value) if isinstance(value, dict) else {shorthand: value}

    @property
    def registry(self) -> dict[str, Any]:
        return self.section("registry", "path")

    @property
    def registry_file(self) -> Path | None:
        """None where the registry is a database or in object storage."""
        location = self.registry.get("path", "")
        local = self.registry.get("registry_type", "file") == "file" and "://" not in location
        return self.folder / location if local else None

    @property
    def has_postgres(self) -> bool:
        return self.registry.get("path", "").startswith("postgresql")

    @property
    def online_kind(self) -> str:
        kind = self.section("online_store").get("type", "sqlite")
        return "sqlite" if kind.endswith(".SqliteOnlineStore") else kind

    @property
    def snapshots(self) -> str:
        """A folder or a URI."""
        location = self.content.get("ugl_snapshots") or "snapshots"
        if redact(location) != location:
            raise InputError(
                f"ugl_snapshots in {self.path} is copied into Feast's registry, so it must be a plain URI. "
                "Give keys and the endpoint in the environment, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        return location.rstrip("/") if "://" in location else str((self.folder / location).resolve())

    @property
    def is_local(self) -> bool:
        return self.registry_file is not None and self.online_kind == "sqlite" and "://" not in self.snapshots


@lru_cache(1)
def _parse(text: str, path: Path) -> dict[str, Any]:
    """Messages quote nothing from the file, which may hold passwords."""
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(f"{path} is not valid YAML once its variables are filled in.") from None
    if not isinstance(content, dict) or not content.get("registry"):
        raise InputError(f"{path} is not a {FILE_NAME}: it names no registry.")
    if unset := re.search(r"\$\{(\w+)\}", json.dumps(content, default=str)):
        raise InputError(f"{path} uses the environment variable {unset[1]}, which is not set. Export it.")
    return content


def _write_local_repo(folder: Path) -> None:
    """A Feast repository that needs no variable, and in which `feast apply` is as safe as in this one."""
    folder.mkdir(exist_ok=True)
    (folder / "definitions.py").write_text("from ugl.feature_repo.definitions import *\n", encoding="utf-8")
    template = Path(__file__).with_name(FILE_NAME).read_text(encoding="utf-8")
    with atomic_write(folder / FILE_NAME) as draft:
        Path(draft).write_text(template.replace("${UGL_HOME}/feast/", ""), encoding="utf-8")
