"""Times and durations as whole microseconds."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def instant(moment: int) -> datetime:
    return EPOCH + timedelta(microseconds=moment)


def span(days: float) -> int:
    return round(days * DAY)
