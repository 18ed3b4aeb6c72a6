"""What validation found."""

from datetime import date

from pydantic import BaseModel, Field

from ugl.schema.results import Record


class Check(BaseModel):
    name: str
    passed: bool
    detail: str
    examples: list[dict[str, str]] = []


class Validation(Record):
    file_name = "validation.json"

    checks: list[Check]
    daily_events: dict[date, int] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return not self.failures
