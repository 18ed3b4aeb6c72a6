"""What a dataset holds, in a few characters."""

from collections.abc import Sequence
from datetime import datetime

from ugl.runtime.database import open_database
from ugl.runtime.digest import digest


def fingerprint(tables: dict[str, Sequence[object]], as_of: datetime) -> str:
    """A sum of row hashes, so that neither row order nor file format has a part in it."""
    parts: list[object] = [as_of.isoformat()]
    with open_database() as database:
        for name, files in sorted(tables.items()):
            rows = database.read_parquet(list(map(str, files)), hive_partitioning=False)
            total = rows.aggregate("count(*), sum(hash(hash(*COLUMNS(*)))::HUGEINT)").fetchone()
            parts.append((name, rows.columns, total))
    return digest(repr(parts))[:16]
