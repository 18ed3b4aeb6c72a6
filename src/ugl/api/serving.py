"""Reading and steering what Feast serves. Each verb loads only what it needs, as a look-up must be quick."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ugl.runtime.home import require_home
from ugl.schema.errors import InputError
from ugl.schema.models import ENCODER

if TYPE_CHECKING:
    from pathlib import Path

    import pyarrow as pa

    from ugl.config import Config
    from ugl.data.tables import TableSource
    from ugl.schema.serving import Publication
    from ugl.schema.status import Status

Users = str | int | Iterable[str | int]


def lookup(users: Users, version: int | None = None) -> list[dict[str, Any]]:
    """Each user's status (`fresh`, `stale` or `missing`), vector and features, from the champion or a pinned one."""
    from ugl.integrations.feast.reads import look_up

    return look_up(user_ids(users), version)


def history(
    rows: TableSource, version: int | None = None, config: Config | dict | str | Path | None = None
) -> pa.Table:
    """Every (user_id, ts) row once and in order, with the values that were current at its time, or nulls."""
    from ugl.config.loading import load_config
    from ugl.data.tables import read_rows
    from ugl.integrations.feast.reads import join_history
    from ugl.integrations.trained_input import trained_input

    return join_history(read_rows(rows, load_config(config).input.over(trained_input(version))), version)


def promote(version: int, task: str | None = None) -> Publication:
    """Serves a version of a task's scorer; with no task, of the encoder and the scorers that came with it.

    Repeating it is harmless.
    """
    from ugl.integrations.champions import changing_champions

    require_home()
    with changing_champions() as champions:
        registry = champions.registry
        versions = (
            {ENCODER: version, **registry.came_with(version)} if task is None else {registry.scorer(task): version}
        )
        champions.promote(versions, with_encoder=task is None)
        return champions.publication(list(versions))


def rollback(task: str | None = None) -> Publication:
    """Goes back to a task's previous scorer; with no task, undoes the latest full run's or `promote`'s changes.

    Each call goes one further.
    """
    from ugl.integrations.champions import changing_champions

    require_home()
    with changing_champions() as champions:
        return champions.publication(champions.roll_back(None if task is None else champions.registry.scorer(task)))


def status() -> Status:
    """The encoder and each task: their versions, what is served, since when, and how good it is."""
    from ugl.integrations.status import read_status

    return read_status()


def erase(users: Users) -> dict[str, bool]:
    """Removes users from all that ugl keeps, for good. Says of each whether they had features."""
    from ugl.data.erased import keep_in_home
    from ugl.integrations.editions import Editions
    from ugl.integrations.feast.publisher import publishing
    from ugl.integrations.mlflow.erasure import erase_from_scorers
    from ugl.integrations.mlflow.registry import Registry
    from ugl.pipelines.runs import erasing_runs

    require_home()
    if not (ids := user_ids(users)) or not all(map(str.strip, ids)):
        raise InputError("Name at least one user to erase, and no blank one.")
    with erasing_runs(), publishing() as publisher:
        if editions := Editions.beside(publisher.file):
            editions.erase(ids)
        found = publisher.erase(ids)
        keep_in_home(erased := publisher.snapshots.erased())
        erase_from_scorers(Registry(), erased)
    return {user: user in found for user in ids}


def listed_users(table: TableSource) -> list[str]:
    """The users in a table, by the column that training used."""
    from ugl.data.tables import read_user_ids
    from ugl.integrations.trained_input import trained_input

    require_home()
    return read_user_ids(table, trained_input())


def user_ids(users: Users) -> list[str]:
    given = list(users) if isinstance(users, Iterable) and not isinstance(users, str) else [users]
    # An Arrow column yields scalars.
    ids = [user.as_py() if hasattr(user, "as_py") else user for user in given]
    if wrong := [user for user in ids if not isinstance(user, str | Integral)]:
        raise InputError(f"A user's ID is text or a whole number, not {wrong[0]!r}.")
    return [str(user) for user in ids]
