"""Why a row has its score, in the log's own words. Features that tell one story count as one reason."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ugl.features.examples import Examples
from ugl.features.matrix import FeatureSpec

TOP_REASONS = 3
TOP_DRIVERS = 10
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
A_DAY = 1440  # minutes
Value = Callable[[str], float]


@dataclass(frozen=True)
class Reason:
    title: str
    pattern: str
    """Of its features' names. A feature belongs to the first reason that it fits."""
    words: Callable[[Value], str]


def reasons(spec: FeatureSpec, examples: Examples, contributions: np.ndarray) -> list[str]:
    """For each row, such as `no purchase for 34 days, 2 in all (raises); active on 1 of the last 28 days (raises)`."""
    known, effects = _by_reason(spec, examples, contributions)
    names = [*spec.category_names, *examples.names]
    texts = []
    for row, own in enumerate(effects):
        value = dict(
            zip(names, examples.categories[row].tolist() + examples.numbers[row].tolist(), strict=True)
        ).__getitem__
        strongest = [at for at in np.argsort(-np.abs(own), kind="stable")[:TOP_REASONS] if own[at]]
        texts.append(
            "; ".join(f"{known[at].words(value)} ({'raises' if own[at] > 0 else 'lowers'})" for at in strongest)
        )
    return texts


def drivers(spec: FeatureSpec, examples: Examples, contributions: np.ndarray) -> dict[str, float]:
    """The reasons that move the rows' scores most, each with its share."""
    known, effects = _by_reason(spec, examples, contributions)
    sizes = np.abs(effects).mean(0)
    return {known[at].title: float(sizes[at] / sizes.sum()) for at in np.argsort(-sizes)[:TOP_DRIVERS] if sizes[at]}


def _by_reason(spec: FeatureSpec, examples: Examples, contributions: np.ndarray) -> tuple[list[Reason], np.ndarray]:
    known = [*_of_the_log(spec), *_of_items(spec), *OF_ANY_USER]
    patterns = [re.compile(reason.pattern, re.DOTALL) for reason in known]
    effects = np.zeros((len(examples), len(known)))
    for name, column in zip((*spec.category_names, *examples.names), contributions.T, strict=True):
        effects[:, next(at for at, pattern in enumerate(patterns) if pattern.fullmatch(name))] += column
    return known, effects


def _span(minutes: float) -> str:
    size, unit = next((size, unit) for size, unit in UNITS if minutes >= 2 * size or unit == "seconds")
    return f"{minutes / size:,.0f} {unit}"


def _last(what: str, minutes: float) -> str:
    if math.isnan(minutes):
        return f"no {what} yet"
    return f"no {what} for {_span(minutes)}" if minutes >= 2 * A_DAY else f"last {what} {_span(minutes)} ago"


def _number(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 6) + 0:.4g}"


def _share(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.0%}"


def _of_the_log(spec: FeatureSpec) -> Iterator[Reason]:
    """Those that have the log's own names in them."""

    def of_action(name: str) -> Reason:
        def words(value: Value) -> str:
            count = value(f"user/{name}/count")
            return _last(name, value(f"user/{name}/age")) + (f", {count:,.0f} in all" if count else "")

        return Reason(
            f"{name} events", rf"user/{re.escape(name)}/(count|age|events_since|per_item|share_[\d.]+d)", words
        )

    def of_number(name: str) -> Reason:
        return Reason(
            name,
            rf"(user|own/item)/{re.escape(name)}:.*",
            lambda value: f"{name}: {_number(value(f'user/{name}:sum_infd'))} in all",
        )

    def of_share(prefix: str, title: str) -> Reason:
        pattern = rf"user/{re.escape(prefix)}/share_\S+"
        return Reason(
            title, pattern, lambda value: f"{title} in {_share(value(f'user/{prefix}/share_infd'))} of events"
        )

    def of_column(name: str, title: str, values: list[str] | None) -> Reason:
        shown = _number if values is None else lambda code: ["rare or unknown", *values][int(code)]
        return Reason(title, re.escape(name), lambda value: f"{title} is {shown(value(name))}")

    yield from map(of_action, spec.actions)
    for each in spec.properties:
        yield from (
            [of_number(each.name)]
            if each.values is None
            else (of_share(f"{each.name}:{value}", f"{each.name} {value}") for value in each.values)
        )
    for level, values in (spec.favourites or {}).items():
        yield from (of_share(f"{level}={value}", f"{level.removesuffix('_id')} {value}") for value in values)
    for extra in spec.extras:
        title = f"the item's {extra.name}" if extra.table == "items" else extra.name
        yield of_column(f"{extra.table}/{extra.name}", title, extra.values)


def _of_items(spec: FeatureSpec) -> Iterator[Reason]:
    def of_level(level: str, what: str) -> Iterator[Reason]:
        def own(value: Value) -> str:
            events = value(f"own/{level}/events")
            return (
                f"{events:,.0f} events on {what}, the last {_span(value(f'own/{level}/age'))} ago"
                if events
                else f"no event on {what} yet"
            )

        def popular(value: Value) -> str:
            trend = value(f"all/{level}/trend_2")
            return f"{what} has {value(f'all/{level}/share'):,.0f} events in all, lately {trend:.2g} times its usual"

        yield Reason(f"the user's past with {what}", f"own/{re.escape(level)}/.*", own)
        yield Reason(f"the popularity of {what}", f"all/{re.escape(level)}/.*", popular)

    yield from of_level("item", "this item")
    for level in spec.levels:
        yield from of_level(f"by {level}", f"this item's {level}")
    yield Reason(
        "what goes with the user's items",
        "affinity/.*",
        lambda value: (
            f"likeness to the user's items, by who had both, is {_number(round(value('affinity/cosine'), 2))}"
        ),
    )
    yield Reason("what the user's items are about", "taste/.*", lambda _: "what the user's items are about")
    yield Reason("what the item is about", "content/.*", lambda _: "what this item is about")
    yield Reason(
        "the time",
        "time/.*",
        lambda value: f"{WEEKDAYS[int(value('time/weekday'))]} at {value('time/hour'):.0f}:00 UTC",
    )


def _usual_hour(value: Value) -> str:
    angle = math.atan2(value("user/day_sin"), value("user/day_cos"))
    return f"usually active at about {round(angle * 12 / math.pi) % 24}:00 UTC"


def _unless_unknown(template: str, minutes: float, otherwise: str) -> str:
    return otherwise if math.isnan(minutes) else template.format(_span(minutes))


UNITS = ((A_DAY, "days"), (60, "hours"), (1, "minutes"), (1 / 60, "seconds"))
OF_ANY_USER = (
    Reason(
        "time since the last event",
        r"user/(age_\d|day_age_\d|session_age|overdue)",
        lambda value: _last("event", value("user/age_1")),
    ),
    Reason(
        "recent events",
        r"user/(events_\d.*|(events|sessions)_decayed.*|trend)",
        lambda value: f"{value('user/events_7d'):,.0f} events in the last 7 days",
    ),
    Reason(
        "recent active days",
        r"user/(days_.*|weeks_.*|density)",
        lambda value: f"active on {min(value('user/days_28d'), 28):.0f} of the last 28 days",
    ),
    Reason(
        "tenure",
        "user/tenure",
        lambda value: _unless_unknown("first seen {} ago", value("user/tenure") * A_DAY, "never seen"),
    ),
    Reason(
        "gaps between active days",
        "user/(gap_.*|last_gap)",
        lambda value: _unless_unknown(
            "usually {} between active days", value("user/gap_mean") * A_DAY, "never active on a second day"
        ),
    ),
    Reason(
        "sessions",
        "user/(session_.*|minutes_a_session)",
        lambda value: f"about {_span(value('user/minutes_a_session'))} a session",
    ),
    Reason("usual times", "user/(day|week)_(cos|sin|match)", _usual_hour),
    Reason(
        "variety of items",
        "user/(items|return_rate|new_item_share)",
        lambda value: f"{value('user/items'):,.0f} different items",
    ),
    Reason(
        "pauses between events",
        "user/.*pause.*",
        lambda value: f"usually {_span(math.expm1(value('user/usual_pause')) / 60)} between events",
    ),
    Reason(
        "all events", ".*", lambda value: f"{value('user/events'):,.0f} events on {value('user/days'):,.0f} days in all"
    ),
)
