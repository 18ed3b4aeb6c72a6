"""Stretches of days with far fewer events than usual, and which of them are outages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

# A quiet day says nothing about a log with fewer users a day than this.
FEWEST_USERS = 10
# An outage lasts this many days, or hides this many (user, day) pairs.
OUTAGE_DAYS, OUTAGE_USER_DAYS = 3, 500
# A log that rests every week also closes for holidays, for up to this many working days.
LONGEST_HOLIDAY = 4
# So many other lulls of a like length make it the log's habit.
HABIT = 3
SETTLED_DAYS = 14


@dataclass(frozen=True)
class Lull:
    first: date
    last: date
    events: int
    usual_events: float
    excuse: str | None

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_empty(self) -> bool:
        return self.events == 0


def find_lulls(
    first_day: date, events: np.ndarray, users: np.ndarray, min_share: float, known: Sequence[tuple[date, date]] = ()
) -> list[Lull]:
    """From the events and users of every day. A lull with no excuse is an outage."""
    days = [first_day + timedelta(days=at) for at in range(len(events))]
    resting = _rest_weekdays(days, events)
    # The first and last days are usually partial.
    working = [at for at in range(1, len(days) - 1) if days[at].weekday() not in resting]
    usual: list[int] = []
    lulls, place = [], 0
    while place < len(working):
        level = _level(events[usual])
        end = place
        if len(usual) >= 2 and events[usual[-2:]].max() >= level / 2 and _level(users[usual]) >= FEWEST_USERS:
            while end < len(working) and events[working[end]] < min_share * level:
                end += 1
        run = working[place:end]
        # A fall that outlasts the level before it is a launch wearing off, unless next to nothing is left.
        if not run or (len(usual) < min(len(run), SETTLED_DAYS) and np.median(events[run]) > level / 50):
            usual, place = [*usual[-100:], working[place]], place + 1
            continue
        excuse = _excuse([days[at] for at in run], _level(users[usual]), bool(resting), known)
        lulls.append(Lull(days[run[0]], days[run[-1]], int(events[run].sum()), level, excuse))
        place = end
    return [
        replace(lull, excuse=lull.excuse or "such lulls are usual in this log")
        if sum(other.days >= lull.days / 2 for other in lulls) > HABIT
        else lull
        for lull in lulls
    ]


def _level(recent: np.ndarray) -> float:
    """Of the last month or quarter, whichever was quieter, so that the end of a sale is no drop."""
    return float(min(np.median(recent[-28:]), np.median(recent[-84:]))) if len(recent) else 0.0


def _rest_weekdays(days: list[date], events: np.ndarray) -> set[int]:
    """The weekdays that are quiet in most busy weeks."""
    quiet: dict[int, list[bool]] = {}
    for at in range(1, len(days) - 1):
        week = events[max(at - 3, 0) : at + 4]
        if (busy := np.sort(week)[-min(3, len(week))] or week.max()) >= FEWEST_USERS:
            quiet.setdefault(days[at].weekday(), []).append(events[at] < 0.4 * busy)
    # In a week or two, only a weekend can be told from an outage.
    return {day for day, seen in quiet.items() if np.mean(seen) > 0.6 and (len(seen) > 2 or day >= 5)}


def _excuse(days: list[date], usual_users: float, rests_weekly: bool, known: Sequence[tuple[date, date]]) -> str | None:
    unknown = [day for day in days if not any(first <= day <= last for first, last in known)]
    if not unknown:
        return "listed in validation.known_gaps"
    ordinary = [day for day in unknown if not _is_year_end(day, rests_weekly)]
    if not ordinary:
        return "the year-end holidays"
    if rests_weekly:
        return "a holiday, in a log that rests every week" if len(ordinary) <= LONGEST_HOLIDAY else None
    if len(ordinary) < OUTAGE_DAYS and len(ordinary) * usual_users < OUTAGE_USER_DAYS:
        return "too short and small to tell from chance"
    return None


def _is_year_end(day: date, rests_weekly: bool) -> bool:
    if rests_weekly:
        return not (1, 4) <= (day.month, day.day) <= (12, 22)
    return (day.month, day.day) in ((12, 24), (12, 25), (12, 26), (12, 31), (1, 1))
