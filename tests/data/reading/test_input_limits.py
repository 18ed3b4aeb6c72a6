"""Past a stated limit the refusal is clear, and comes before the input is held in memory."""

import gzip
import io
import subprocess
import sys
import zipfile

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


def nested_zip(member):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(40):
            archive.writestr(f"{number}.csv.gz", member)
    return content.getvalue()


BOMBS = {
    "rows.zip": (lambda: nested_zip(text(ROWS * 40_000)), "times its size"),
    "packed-twice.zip": (lambda: nested_zip(gzip.compress(text(ROWS * 10_000).encode())), "times its size"),
    "zip-in.zip": (lambda: nested_zip(nested_zip(text())), "a zip in a zip"),
    "deep.jsonl": (lambda: '{"user_id": "a", "x": ' + "[" * 200_000 + "]" * 200_000 + "}", "500 levels"),
    "masked.jsonl": (lambda: '{"user_id": "a", "x": ' + '["\\"]",' * 90_000 + "1" + "]" * 90_000 + "}", "500 levels"),
    "deep.json": (lambda: '[\n{"x": ' + "[\n" * 900_000 + "]\n" * 900_000 + "}]", "500 levels"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_within_a_cap_on_memory_and_time(name, tmp_path):
    content, cause = BOMBS[name]
    script = """if True:
        import resource, sys
        from ugl.cli import main
        from ugl.data.reading import limits
        limits.SMALL_BYTES, limits.GROWTH = 2**22, 100
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        code = main(["tokens", "--events", sys.argv[1]])
        # Not getrusage, whose peak starts from the parent's.
        peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        sys.exit(code if peak < 2**21 else 99)
    """
    done = subprocess.run(
        [sys.executable, "-c", script, saved(tmp_path / name, content())], capture_output=True, text=True
    )
    assert done.returncode == 2 and cause in done.stderr, done.stderr
