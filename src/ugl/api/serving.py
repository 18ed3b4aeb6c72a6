"""Reading and steering what Feast serves. Each verb loads only what it needs, as a look-up must be quick."""

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ugl.schema.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    import pyarrow as pa

    from ugl.config import Config
    from ugl.data.tables import TableSource
    from ugl.schema.serving import Publication

Users = str | int | Iterable[str | int]


def lookup(users: Users, version: int | None = None) -> list[dict[str, Any]]:
    """Each user's status (`fresh`, `stale` or `missing`), vector and features, from the champion or a pinned one."""
    from ugl.integrations.feast.reads import look_up

    return look_up(_as_text(users), version)


def history(
    rows: "TableSource", version: int | None = None, config: "Config | dict | str | Path | None" = None
) -> "pa.Table":
    """Every (user_id, ts) row once and in order, with the values that were current at its time, or nulls."""
    from ugl.config.loading import load_config
    from ugl.data.tables import read_rows
    from ugl.integrations.feast.reads import join_history

    return join_history(read_rows(rows, load_config(config).input), version)


def promote(version: int) -> "Publication":
    """Makes a registered version the champion, in MLflow and in Feast. Repeating it is harmless."""
    from ugl.integrations.champion import make_champion, publication
    from ugl.integrations.feast.publisher import publishing
    from ugl.integrations.mlflow.registry import Registry

    with publishing() as publisher:
        make_champion(publisher, Registry(), version)
        return publication(publisher, promoted=True)


def rollback() -> "Publication":
    """Goes back to the champion that the served one replaced. Each call goes one further."""
    from ugl.integrations.champion import publication, roll_back
    from ugl.integrations.feast.publisher import publishing
    from ugl.integrations.mlflow.registry import Registry

    with publishing() as publisher:
        roll_back(publisher, Registry())
        return publication(publisher, promoted=True)


def erase(users: Users) -> dict[str, bool]:
    """Removes users from the online store and every snapshot, for good. Says of each whether anything was stored."""
    from ugl.integrations.feast.publisher import publishing

    if not (ids := _as_text(users)):
        raise InputError("Name at least one user to erase.")
    with publishing() as publisher:
        found = publisher.erase(ids)
    return {user: user in found for user in ids}


def _as_text(users: Users) -> list[str]:
    given = list(users) if isinstance(users, Iterable) and not isinstance(users, str) else [users]
    # An Arrow column yields scalars.
    ids = [user.as_py() if hasattr(user, "as_py") else user for user in given]
    if wrong := [user for user in ids if not isinstance(user, str | Integral)]:
        raise InputError(f"A user's ID is text or a whole number, not {wrong[0]!r}.")
    return [str(user) for user in ids]
