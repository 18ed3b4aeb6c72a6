"""Suggestions for misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {other.casefold(): other for other in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    if match := nearest(name, names):
        return f"Did you mean {match!r}?"
    return f"Choose from: {listing(names)}."


def listing(names: list[str], most: int = 20) -> str:
    return ", ".join(repr(name[:40]) for name in names[:most]) + (", ..." if len(names) > most else "")
