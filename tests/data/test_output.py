import csv
import io
import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logs import TOKENS, command, frame, saved, text, tokens

from ugl.data.output import write_table
from ugl.data.tables import read_rows
from ugl.schema.errors import UglError

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "'=already"]
HARMLESS = ["-8845298781299428018", "-3.5", "-xK_9-a", "@handle", "'tis", "<script>", 'a "b", c', "007"]


def test_csv_holds_no_formula_and_ids_still_come_back(tmp_path):
    ids = FORMULAS + HARMLESS
    log = saved(tmp_path / "log.parquet", frame([("u", "see", item, "2026-03-19") for item in ids]))
    written = {row["item_id"] for row in csv.DictReader(io.StringIO(tokens(log).out))}
    assert written == {f"'{formula}" for formula in FORMULAS} | set(HARMLESS)
    for name in ("rows.csv", "rows.tsv.gz", "rows.jsonl.zst", "rows.parquet"):
        write_table(pa.table({"user_id": ids, "ts": ["2026-03-19"] * len(ids)}), tmp_path / name)
        assert read_rows(tmp_path / name)["user_id"].to_pylist() == ids


def test_the_suffix_chooses_the_format(tmp_path):
    log = saved(tmp_path / "log.csv", text())
    for name in ("new/tokens.csv", "new/tokens.parquet"):
        assert tokens(log, "--out", tmp_path / name).out == ""
    assert (tmp_path / "new/tokens.csv").read_text() == TOKENS
    table = pq.read_table(tmp_path / "new/tokens.parquet")
    assert table["user_id"].type == pa.string()
    assert table["start"][0].as_py() == pd.Timestamp("2026-03-02T08:00:00Z")
    assert tokens(log, "--out", tmp_path / "tokens.xls").refused(".parquet, .csv")
    assert tokens(log, "--out", log / "tokens.csv").refused("Cannot write")


def test_fractions_of_a_second_and_vectors(capsys):
    times = pa.array([1_000_000, 1_000_250, None], pa.timestamp("us", "UTC"))
    write_table(pa.table({"ts": times, "embedding": [[0.5, -1.0], None, []]}), None)
    expected = 'ts,embedding\n1970-01-01T00:00:01Z,"[0.5, -1.0]"\n1970-01-01T00:00:01.000250Z,\n,[]\n'
    assert capsys.readouterr().out == expected


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    out = saved(tmp_path / "out.csv", "old")
    with pytest.raises(UglError, match="Cannot write"):
        write_table(pa.table({"not text": [b"\xff"]}), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_simulate_writes_files_that_validate(tmp_path):
    done = command("simulate", "--out", tmp_path, "--users", 200, "--days", 40)
    assert command("validate", *done.out.split("ugl run")[1].split()).code == 0
    assert command("simulate", "--out", tmp_path, "--users", 0).refused("at least one user")
    assert command("download", "tetris").refused("outriders-churn")


def test_stdout_is_utf8_under_an_ascii_locale(tmp_path):
    (log := tmp_path / "log.csv").write_text("user_id,ts\nZoë,2026-01-01\n", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-m", "ugl", "tokens", "--events", log], env=environment, capture_output=True
    )
    assert done.returncode == 0 and "Zoë".encode() in done.stdout
