"""The registered models, the encoder and a scorer for each task, and the record of their champions."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from ugl.schema.errors import InputError

DEFAULT_TASK = "default"
CHAMPION = "champion"
SCORER_PREFIX = "ugl-scorer"


def check_task_name(name: str) -> str:
    """It goes into MLflow's names, folders and URLs."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise InputError(f"{name!r:.60} cannot name a task. Use up to 40 of a-z, 0-9, - and _, such as churn_7d.")
    return name


def parse_encoder(choice: str | int) -> int | None:
    """`--encoder` as a version; None stands for the champion."""
    if choice != CHAMPION and not re.fullmatch(r"[1-9][0-9]{0,8}", str(choice)):
        raise InputError(f"The encoder is `{CHAMPION}` or a version number, not {choice!r:.60}.")
    return None if choice == CHAMPION else int(choice)


@dataclass(frozen=True)
class Model:
    """A task's scorer or, with no task, the encoder."""

    task: str | None

    @property
    def kind(self) -> Literal["encoder", "scorer"]:
        return "encoder" if self.task is None else "scorer"

    def promote_command(self, version: int | str = "VERSION") -> str:
        return f"ugl promote {version}" + (f" --task {self.task}" if self.task else "")

    @property
    def name(self) -> str:
        """In MLflow."""
        return f"ugl-{self.kind}" if self.task in (None, DEFAULT_TASK) else f"{SCORER_PREFIX}-{self.task}"


ENCODER = Model(None)


class Promotion(BaseModel):
    version: int
    since: datetime | None
    """None for a promotion by ugl 0.1, which kept no time."""
    with_encoder: bool = True
    """Whether a full run or `ugl promote` with no task made it, so that `ugl rollback` with no task undoes it."""
    restored: datetime | None = None
    """When a rollback came back to it. Only the champion's is stored."""


# A model's champions, the present one first. A rollback removes the first.
History = list[Promotion]
