"""Files as people save them give the tokens of a clean one, or a message that names the cause."""

import gzip
import json
import os
from pathlib import Path
from random import Random

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import services
from logs import AS_OF, HEADER, ROWS, TOKENS, command, frame, saved, text, tokens
from pyarrow.fs import FileSystem

import ugl
from ugl.data.tables import read_attributes, read_events, read_rows

CLEAN = text()
JSON_LINES = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS)
TYPED = frame().assign(ts=lambda rows: pd.to_datetime(rows["ts"]))

SAME = {
    "clean.csv": CLEAN,
    "semicolons.csv": text(separator=";"),
    "tabs.tsv": text(separator="\t"),
    "pipes.txt": text(separator="|"),
    "no-suffix": CLEAN,
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Players, by day\nsep=;\n\n" + text(separator=";"),
    "blank-rows.csv": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "no-last-newline.csv": CLEAN.rstrip(),
    "quoted.csv": text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "padded.csv": text(separator=" , "),
    "space-then-quote.csv": text([[f'"{cell}"' for cell in row] for row in ROWS], separator=", "),
    "trailing-separators.csv": text([(*row, "", "") for row in ROWS]),
    "some-trailing-separators.csv": text([(*row, *[""] * (at % 3)) for at, row in enumerate(ROWS)]),
    "header-case.csv": text(header=(" User ID", "ACTION", "itemId", "TS ")),
    "obvious-names.csv": text(header=("player_id", "event", "game_id", "timestamp")),
    "index-and-notes.csv": text([(str(at), *row, '"a,\nb"') for at, row in enumerate(ROWS)], ("", *HEADER, "note")),
    "date-and-time.csv": text([(*row[:3], row[3][:10], row[3][11:16]) for row in ROWS], (*HEADER[:3], "Date", "Time")),
    "date-beside-ts.csv": text([(*row, row[3][:10]) for row in ROWS], (*HEADER, "date")),
    "lines.jsonl": JSON_LINES,
    "array.json": json.dumps(frame().to_dict("records"), indent=1),
    "windows.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n" * 30),
    "numbers.jsonl": JSON_LINES.replace('"42"', "42").replace('"90071992547409931"', "90071992547409931"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.jsonl.zst": pa.compress(JSON_LINES.encode(), "zstd", asbytes=True),
    "text.parquet": frame(),
    "typed.parquet": TYPED,
    "categories.parquet": TYPED.astype({"user_id": "category"}).assign(ts=TYPED["ts"].dt.tz_convert("Asia/Tokyo")),
    "packed.parquet.gz": gzip.compress(TYPED.to_parquet()),
    "name [1].csv": CLEAN,
}
REFUSED = {
    "empty.csv": ("", "is empty"),
    "header.csv": (text([]), "no rows"),
    "header.parquet": (frame([]), "no rows"),
    "misspelt.csv": (text(header=("usr_id", *HEADER[1:])), "Did you mean 'usr_id'?"),
    "misspelt-optional.csv": (text(header=("user_id", "action", "item_idd", "ts")), "Did you mean 'item_idd'?"),
    "no-header.csv": (text(ROWS[1:], ROWS[0]), "has no header"),
    "two-users.csv": (text(header=("player_id", "customer_id", "item_id", "ts")), "could each be user_id"),
    "twice.csv": (text(header=("user_id", "ts", "item_id", "ts")), "could each be ts"),
    "latin.csv": (CLEAN.replace("chess", "échecs").encode("cp1252"), "encoding"),
    "late-latin.csv": ((text(ROWS * 2000) + "é,a,b,2026-03-01\n").encode("cp1252"), "encoding"),
    "wide-characters.csv": (CLEAN.encode("utf-16"), "encoding"),
    "open-quote.csv": (CLEAN.replace("buy", '"buy'), "row 4: a quote"),
    "open-quote-in-note.csv": (
        text([(*row, '"5 inch' * (at == 1)) for at, row in enumerate(ROWS)], (*HEADER, "n")),
        "quote",
    ),
    "open-quote-in-ignored-column.csv": (
        text([(row[0], '"5 inch' * (at == 1), *row[1:]) for at, row in enumerate(ROWS)], (HEADER[0], "n", *HEADER[1:])),
        "row 3: a quote",
    ),
    "cut.json": (json.dumps(frame().to_dict("records"), indent=1)[:-30], "never closed"),
    "cut.parquet": (TYPED.to_parquet()[:-20], "cut short"),
    "cut.csv.gz": (gzip.compress(text(ROWS * 500).encode())[:-20], "cut short"),
    "cut.xlsx": (b"PK\x03\x04 and no more", "damaged or cut short"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_it_was_saved_gives_the_same_tokens(name, tmp_path):
    done = tokens(saved(tmp_path / name, SAME[name]))
    assert done.out == TOKENS and done.err.count("\n") == 1 and f"{name}: user = " in done.err


@pytest.mark.parametrize("name", REFUSED)
def test_an_unreadable_file_is_refused_with_the_cause(name, tmp_path):
    content, cause = REFUSED[name]
    assert tokens(saved(tmp_path / name, content)).refused(name, cause)


def test_a_named_encoding_is_read(tmp_path):
    config = saved(tmp_path / "config.yaml", "input: {encoding: utf-16}")
    assert tokens(saved(tmp_path / "log.txt", text(separator="\t").encode("utf-16")), "--config", config).out == TOKENS


def workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Exported by the games team"])
    sheet = book.create_sheet("Log")
    for row in [["March"], [], HEADER, *rows]:
        sheet.append(row)
    sheet["A4"].value, sheet["A4"].number_format = 42, "000"
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [(42 if user == "42" else user, action, item, pd.Timestamp(ts[:-1])) for user, action, item, ts in ROWS]
    assert tokens(workbook(tmp_path / "log.xlsx", rows)).out == TOKENS
    rounded = [*rows, (90071992547409933, *rows[0][1:])]
    assert tokens(workbook(tmp_path / "rounded.xlsx", rounded)).refused("rounded these IDs")


def test_folders_globs_and_partitions(tmp_path):
    for (action, day), rows in TYPED.groupby(["action", TYPED["ts"].dt.date]):
        saved(tmp_path / f"log/event={action}/date={day}/part-0.parquet", rows.drop(columns="action"))
    for clutter in ("_SUCCESS", ".part-0.parquet.crc", "README.md", "_temporary/part-1.parquet"):
        saved(tmp_path / "log" / clutter, "not data")
    for source in ("log", "log/**/*.parquet", "log/event=*"):
        assert tokens(tmp_path / source).out == TOKENS
    assert tokens(tmp_path / "log", "--events", tmp_path / "log/event=buy").out == TOKENS
    assert tokens(tmp_path / "log/*.csv").refused("No such file")


def test_a_folder_that_also_holds_labels_is_not_read_as_events(tmp_path):
    saved(tmp_path / "events.csv", CLEAN)
    saved(tmp_path / "labels.csv", "user_id,ts,label\n42,2026-03-18,1\n")
    assert tokens(tmp_path).refused("labels.csv would be read as events")
    assert tokens(tmp_path / "evnts.csv").refused("Did you mean", "events.csv")


def test_object_storage(tmp_path, monkeypatch):
    with services.s3(tmp_path) as storage:
        for name, value in storage.env.items():
            monkeypatch.setenv(name, value)
        filesystem, bucket = FileSystem.from_uri(storage.url)
        for name, rows in (("a.csv.gz", ROWS[:2]), ("b.csv", ROWS[2:])):
            with filesystem.open_output_stream(f"{bucket}/log/{name}") as file:
                file.write(text(rows).encode())
        assert tokens(f"{storage.url}/log").out == tokens(f"{storage.url}/log/*.csv*").out == TOKENS
        assert tokens(f"{storage.url}/log", "--out", f"{storage.url}/tokens.csv").code == 0
        assert filesystem.open_input_stream(f"{bucket}/tokens.csv").read().decode() == TOKENS
        assert tokens(f"{storage.url}/absent.csv").refused("No such file")


@pytest.mark.parametrize(
    "table",
    [TYPED, TYPED.set_index("user_id"), pa.table(TYPED), pl.from_pandas(TYPED), pl.from_pandas(frame()).lazy()],
    ids=["pandas", "index", "arrow", "polars", "lazy"],
)
def test_data_frames(table, tmp_path):
    assert ugl.tokens(table, AS_OF).to_pylist() == ugl.tokens(saved(tmp_path / "log.csv", CLEAN), AS_OF).to_pylist()


def test_an_empty_frame_is_a_log_of_nobody():
    assert len(ugl.tokens(frame([]), AS_OF)) == 0
    with pytest.raises(ugl.InputError, match="not int"):
        read_events(7)


def test_rows_keep_their_order_and_their_other_columns(tmp_path):
    content = "Player;ts;Slot;price;code\nb;2026-03-02;3;1.250,5;01\n\na;2099-01-01\nb;2026-03-02;1;n/a;02\n"
    rows = read_rows(saved(tmp_path / "rows.csv", content)).drop_columns("ts").to_pydict()
    assert rows == {
        "user_id": list("bab"),
        "Slot": [3, None, 1],
        "price": [1250.5, None, None],
        "code": ["01", None, "02"],
    }
    with pytest.raises(ugl.InputError, match="row 6: user_id is blank"):
        read_rows(saved(tmp_path / "rows.csv", content + ";2026-03-02;1;1;1\n"))


def test_attributes_are_one_row_per_id(tmp_path):
    content = "ID,Category,Release Year\n9,12,2020\n10,7,\n9,12,2020\n"
    items = read_attributes(saved(tmp_path / "items.csv", content), "item_id").to_pydict()
    assert items == {"item_id": ["10", "9"], "category": ["7", "12"], "release_year": [None, 2020]}
    with pytest.raises(ugl.InputError, match="such as '9'"):
        read_attributes(saved(tmp_path / "items.csv", content + "9,13,2020\n"), "item_id")


@pytest.mark.skipif("UGL_TEST_DATA" not in os.environ, reason="UGL_TEST_DATA is not set")
def test_the_reference_cases():
    cases = Path(os.environ["UGL_TEST_DATA"]) / "cases"
    same, refused = (list(cases.glob(f"inputs/{kind}-*")) for kind in ("same", "refuse"))
    assert same and refused
    for path in same:
        done = command("tokens", "--events", path, "--as-of", "2026-02-01")
        assert done.out == (cases / "lifecycle/tokens.csv").read_text()
    for path in refused:
        assert command("tokens", "--events", path).refused(path.name)


def test_a_damaged_file_of_any_format_is_read_or_refused_without_a_traceback(tmp_path):
    random = Random(0)
    sheet = workbook(tmp_path / "log.xlsx", ROWS).read_bytes()
    for whole in [CLEAN.encode(), JSON_LINES.encode(), TYPED.to_parquet(), sheet] * 25:
        at = random.randrange(len(whole))
        damaged = whole[:at] + random.choice([b'"', b",", b"\n", b"\0", b"\xff", b"{"]) + whole[at + 1 :]
        assert tokens(saved(tmp_path / "log", damaged)).code in (0, 2)
