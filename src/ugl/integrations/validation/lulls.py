"""Stretches of days with far fewer events than usual, and which of them are outages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

# A quiet day says nothing about a log with fewer users a day than this.
FEWEST_USERS = 10
# An outage lasts this many days, or is the log's only lull and hides this many (user, day) pairs.
OUTAGE_DAYS = 3
OUTAGE_USER_DAYS = 1_000
# A log that rests every week also closes for holidays, for up to this many working days.
LONGEST_HOLIDAY = 4
# So many other lulls of a like length make it the log's habit.
HABIT = 3
SETTLED_DAYS = 14
LONG_DAYS = 21
SHORT_SEASON_DAYS = 10
REAL_FALL = "events go on at a lower level, as when a course, a season or a launch ends"
BRIEF = "too brief to tell from a closing day"


@dataclass(frozen=True)
class Lull:
    first: date
    last: date
    events: int
    usual_events: float
    explanation: str | None

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def meets(self, other: Lull) -> bool:
        return self.first <= other.last and other.first <= self.last

    def __str__(self) -> str:
        return f"on {self.first}" if self.days == 1 else f"from {self.first} to {self.last}"


def find_lulls(
    first_day: date, events: np.ndarray, users: np.ndarray, min_share: float, known: Sequence[tuple[date, date]] = ()
) -> list[Lull]:
    """From the events and users of every day. A lull with no explanation is an outage."""
    days = [first_day + timedelta(days=at) for at in range(len(events))]
    resting = _rest_weekdays(days, events)
    # The first and last days are usually partial.
    working = [at for at in range(1, len(days) - 1) if days[at].weekday() not in resting]
    usual: list[int] = []
    runs = []
    falls = []
    place = 0
    while place < len(working):
        level = _level(events[usual])
        end = place
        if len(usual) >= 2 and events[usual[-2:]].max() >= level / 2 and _level(users[usual]) >= FEWEST_USERS:
            # Where ordinary days swing widely, a lull has to be deeper.
            floor = min(min_share * level, max(np.quantile(events[usual[-28:]], 0.1) / 2, level / 20))
            while end < len(working) and events[working[end]] < floor:
                end += 1
        run = working[place:end]
        if run and _is_real_fall(events[run], users[run], level, _level(users[usual]), end == len(working)):
            falls.append(Lull(days[run[0]], days[run[-1]], int(events[run].sum()), level, REAL_FALL))
            # Its own days are then held against its own level, so that a gap in it still shows.
            usual = sorted(run, key=lambda at: events[at])[len(run) // 2 :][:1] * 2
        elif run and not _is_new_level(np.median(events[run]) / level, len(run), len(usual)):
            runs.append((run, level, _level(users[usual])))
            place = end
        else:
            usual = [*usual[-100:], working[place]]
            place = place + 1

    lulls = []
    for run, level, usual_users in runs:
        explanation = _calendar_explanation([days[at] for at in run], bool(resting), known)
        if explanation == BRIEF and len(runs) == 1 and len(run) * usual_users >= OUTAGE_USER_DAYS:
            explanation = None
        if sum(len(other) >= len(run) / 2 for other, *_ in runs) > HABIT:
            explanation = explanation or "such lulls are usual in this log"
        lulls.append(Lull(days[run[0]], days[run[-1]], int(events[run].sum()), level, explanation))
    return lulls + falls


def _is_real_fall(events: np.ndarray, users: np.ndarray, level: float, usual_users: float, to_the_end: bool) -> bool:
    """A course or a season has ended. A broken export is mended sooner, leaves less, or thins out everyone's events."""
    share = np.median(events) / level
    is_thinned = np.median(events) < 0.7 * np.median(users) * level / usual_users
    if to_the_end and share > 0.15:
        return True
    if len(events) >= LONG_DAYS:
        return bool(share > 0.005)
    return bool(share > 0.06 and not is_thinned and (to_the_end or len(events) >= SHORT_SEASON_DAYS))


def _is_new_level(share: float, days: int, days_before: int) -> bool:
    """A fall that outlasts the level before it is a launch wearing off, unless little is left."""
    return days_before < min(days, SETTLED_DAYS) and share > 0.02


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


def _calendar_explanation(days: list[date], rests_weekly: bool, known: Sequence[tuple[date, date]]) -> str | None:
    unknown = [day for day in days if not any(first <= day <= last for first, last in known)]
    if not unknown:
        return "listed in validation.known_gaps"
    ordinary = [day for day in unknown if not _is_year_end(day, rests_weekly)]
    if not ordinary:
        return "the year-end holidays"
    if rests_weekly:
        return "a holiday, in a log that rests every week" if len(ordinary) <= LONGEST_HOLIDAY else None
    return BRIEF if len(ordinary) < OUTAGE_DAYS else None


def _is_year_end(day: date, rests_weekly: bool) -> bool:
    if rests_weekly:
        return not (1, 4) <= (day.month, day.day) <= (12, 22)
    return (day.month, day.day) in ((12, 24), (12, 25), (12, 26), (12, 31), (1, 1))
