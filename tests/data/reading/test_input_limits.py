"""Past a stated limit the refusal is clear, and comes before the input is held in memory."""

import gzip

import pandas as pd
import pyarrow as pa
import pytest
from logs import HEADER, ROWS, saved, text, tokens

from ugl.data.reading import limits

LONG = "x" * 3 * limits.ROW_BYTES


@pytest.mark.parametrize("before", [1, 500])
def test_a_row_that_is_too_long(before, tmp_path):
    assert tokens(saved(tmp_path / "log.csv", text([*ROWS * before, (LONG, *ROWS[0][1:])]))).refused("limit of 1 MB")


def test_an_endless_line_in_a_small_archive(tmp_path):
    assert tokens(saved(tmp_path / "log.csv.gz", gzip.compress(LONG.encode()) * 2000)).refused("limit of 1 MB")


def test_an_archive_that_unpacks_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 2**22)
    packed = pa.compress(text().encode(), "zstd", asbytes=True)
    packed += pa.compress(text(ROWS * 100_000).encode(), "zstd", asbytes=True) * 200
    assert tokens(saved(tmp_path / "log.csv.zst", packed)).refused("500 times its size")


def test_too_many_columns(tmp_path):
    header = (*HEADER, *(f"c{number}" for number in range(limits.COLUMNS)))
    assert tokens(saved(tmp_path / "log.csv", text(header=header))).refused("limit is 2,000")


def test_too_many_actions(tmp_path):
    log = pd.DataFrame({"user_id": "a", "ts": "2026-03-02", "action": [f"/page/{n}" for n in range(10_001)]})
    assert tokens(saved(tmp_path / "log.parquet", log)).refused("action", "limit of 10,000", "/page/0")
