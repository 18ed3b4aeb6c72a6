"""Event properties and item vectors are the same from every format."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from logs import HEADER, ROWS, frame, saved, text

from ugl.config.inputs import InputConfig
from ugl.data.shards.shard import decoded
from ugl.data.tables import read_attributes, read_events
from ugl.schema.errors import InputError

WIDE = frame().assign(
    **{
        "Amount (EUR)": [1234.5, None, -3, 0.1, 20, 7],
        "version": ["1.10", "1.1", "2.0.1", None, "NA", "1.1"],
        "paid": [True, False, True, True, False, False],
    }
)
PROPERTIES = {
    "property:amount_eur": ["1234.5", None, "-3", "0.1", "20", "7"],
    "property:paid": ["1", "0", "1", "1", "0", "0"],
    "property:version": ["1.10", "1.1", "2.0.1", None, "NA", "1.1"],
}
VECTORS = [[0.5, -1.0, 2.0], None, [0.25, 1e-5, 3.0]]
ITEMS = pd.DataFrame({"item_id": ["a", "b", "c"], "vector": VECTORS})


def properties(source, **settings):
    table = decoded(read_events(source, InputConfig(**settings)))
    return {name: table[name].to_pylist() for name in table.column_names if name not in (*HEADER, "source")}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.parquet", WIDE),
        ("single.parquet", WIDE.astype({"Amount (EUR)": "float32", "version": "category"})),
        ("log.csv", WIDE),
        ("indexed.csv", WIDE.to_csv()),
        ("european.csv", WIDE.to_csv(sep=";", decimal=",", index=False).replace("1234,5", "1.234,5")),
        ("shop.csv", WIDE.assign(**{"Amount (EUR)": ["€1,234.5", None, "(€3.00)", "0.1 €", "\uff12\uff10", "7"]})),
        ("ledger.csv", WIDE.assign(**{"Amount (EUR)": ["1 234,5", None, "3,00-", "0,1", "20", "7,0"]})),
        ("log.jsonl", WIDE.to_json(orient="records", lines=True)),
    ],
)
def test_properties_are_spelt_alike(tmp_path, name, content):
    assert properties(saved(tmp_path / name, content)) == properties(WIDE) == PROPERTIES


def test_a_stray_cell_does_not_hide_the_numbers_around_it():
    log = frame().assign(amount=["1,5", "oops", "-", "2", "$", "3,25"])
    assert properties(log) == {"property:amount": ["1.5", "oops", "-", "2", "$", "3.25"]}


def test_files_may_differ_in_their_properties_and_in_their_types(tmp_path):
    saved(tmp_path / "a.parquet", frame(ROWS[:2]).assign(level=[1, 2]))
    saved(tmp_path / "b.csv", frame(ROWS[2:4]).assign(level=["boss", "3"], device="pc"))
    saved(tmp_path / "c.csv", text(ROWS[4:]))
    assert properties(tmp_path) == {
        "property:device": [None, None, "pc", "pc", None, None],
        "property:level": ["1", "2", "boss", "3", None, None],
    }


def test_a_column_named_like_a_label_or_an_id_is_read_only_when_asked_for():
    log = frame().assign(Churned=1, account_id="a", source="web", level=3)
    assert list(properties(log, columns={"source": None})) == ["property:level"]
    assert list(properties(log, properties=["churned"])) == ["property:churned"]
    assert not properties(log, properties=[])


def test_records_free_text_and_hundreds_of_columns_do_no_harm():
    log = frame().assign(blob=[[{"a": 1}]] * 6, record=[{"a": 1}] * 6, bytes=b"\xff", note="x" * 101, level=1)
    assert properties(log) == {f"property:{name}": [None] * 6 for name in ("bytes", "note")} | {
        "property:level": ["1"] * 6,
        "property:record_a": ["1"] * 6,
    }
    assert len(properties(frame().join(pd.DataFrame(np.ones((6, 300))).add_prefix("c")))) == 40


def test_two_columns_of_one_name_are_not_guessed_between(caplog):
    log = frame().assign(**{"Amount (€)": 1, "amount": 2})
    assert not properties(log) and "could each be amount" in caplog.text
    with pytest.raises(InputError, match="could each be amount"):
        properties(log, properties=["amount"])


def test_which_copy_of_an_event_stays_does_not_depend_on_the_order():
    copies = frame(ROWS[:1] * 3).assign(event_id="e", amount=[2, None, 1])
    assert properties(copies) == properties(copies[::-1]) == {"property:amount": ["1"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.parquet", ITEMS),
        ("twice.parquet", pd.concat([ITEMS, ITEMS])),
        ("gap.parquet", ITEMS.assign(vector=[VECTORS[0], [1.0, np.nan, 2.0], VECTORS[2]])),
        ("items.csv", ITEMS),
        ("empty-list.csv", ITEMS.assign(vector=[VECTORS[0], [], VECTORS[2]])),
        ("numpy.csv", ITEMS.assign(vector=[vector and np.array(vector) for vector in VECTORS])),
        ("items.jsonl", "\n".join(map(json.dumps, ITEMS.to_dict("records")))),
    ],
)
def test_a_list_of_floats_is_a_vector(tmp_path, name, content):
    expected = pa.array(VECTORS, pa.list_(pa.float32())).to_pylist()
    assert read_attributes(saved(tmp_path / name, content), "item_id")["vector"].to_pylist() == expected


def test_other_lists_are_no_vectors(caplog):
    items = ITEMS.assign(vector=[[1.5], [1.5, 2.5], None], tags=[[1, 2], [3, 4], [5, 6]], title=["[1]", "[2]", "[3]"])
    table = read_attributes(items, "item_id")
    assert table.schema == pa.schema({"item_id": pa.string(), "title": pa.string()})
    assert "'vector' is not used: its lists have 1 to 2 numbers" in caplog.text


def test_one_vector_of_another_length_counts_as_missing(caplog):
    items = pd.DataFrame({"item_id": [f"{at:02}" for at in range(20)], "vector": [[0.5]] + [[0.5, 1.5]] * 19})
    assert read_attributes(items, "item_id")["vector"].to_pylist() == [None] + [[0.5, 1.5]] * 19
    assert "1 of the items' 'vector' do not have 2 numbers" in caplog.text


@pytest.mark.parametrize(("given", "vector"), [(None, None), ("", None), ("[1, 0]", [1, 0]), ([1, 0], [1, 0])])
def test_newer_items_are_read_as_the_stored_ones_were(given, vector):
    stored = read_attributes(ITEMS, "item_id").schema
    newer = read_attributes(pd.DataFrame({"item_id": ["new"], "vector": [given]}), "item_id", stored=stored)
    assert newer.schema == stored and newer["vector"].to_pylist() == [vector]


@pytest.mark.parametrize(
    ("vector", "cause"), [(str(np.linspace(0, 1, 2000)), "cut short"), (np.ones(5000), "the limit is 4,096")]
)
def test_a_vector_that_is_cut_short_or_too_long_is_refused(vector, cause):
    with pytest.raises(InputError, match=cause):
        read_attributes(ITEMS.assign(vector=[vector] * 3), "item_id")


def test_beside_decimal_commas_a_point_groups_thousands(tmp_path):
    file = saved(tmp_path / "users.csv", "user_id;spend;points;ratio;share\na;1,5;24.358;1,234;0.358\nb;20;7;2;0.5\n")
    assert read_attributes(file, "user_id").to_pylist()[0] == {
        "user_id": "a", "spend": 1.5, "points": 24_358, "ratio": 1.234, "share": 0.358,
    }  # fmt: skip


def test_ids_that_differ_by_an_apostrophe_stay_apart(tmp_path):
    file = saved(tmp_path / "log.csv", text([(user, *ROWS[0][1:]) for user in ("=1+1", "'=1+1")]))
    assert read_events(file)["user_id"].to_pylist() == ["=1+1", "'=1+1"]
