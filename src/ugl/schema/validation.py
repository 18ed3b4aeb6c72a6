"""What validation found."""

from datetime import date
from typing import Self

from pydantic import BaseModel, Field

from ugl.schema.errors import InputError
from ugl.schema.results import Record


class Check(BaseModel):
    name: str
    passed: bool
    detail: str
    examples: list[dict[str, str]] = []


class Validation(Record):
    file_name = "validation.json"

    checks: list[Check]
    files: dict[str, list[str]] = Field(default_factory=dict)
    """What was checked, by table."""
    daily_events: dict[date, int] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)

    @classmethod
    def unreadable(cls, error: InputError) -> Self:
        return cls(checks=[Check(name="Reading the files", passed=False, detail=str(error))])

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return not self.failures


class RefusedError(InputError):
    """The files failed validation, or could not be read."""

    def __init__(self, message: str, validation: Validation) -> None:
        super().__init__(message)
        self.validation = validation
