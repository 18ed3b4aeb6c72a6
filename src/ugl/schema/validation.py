"""What validation found."""

from datetime import date

from pydantic import BaseModel

from ugl.schema.results import Record


class Check(BaseModel):
    name: str
    passed: bool
    detail: str
    examples: list[dict[str, str]] = []


class Validation(Record):
    file_name = "validation.json"

    checks: list[Check]
    daily_events: dict[date, int] = {}
    notes: list[str] = []

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return not self.failures
