"""Exports in the shapes that tools write give the tokens of a clean file, or say how to."""

import gzip
import io
import json
import os
import re
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from logs import command, play_log, saved

import ugl
from ugl.config.inputs import InputConfig
from ugl.data.tables import read_events

LOG = play_log(users=30, days=20).sort_values("ts", ignore_index=True)
LOG = LOG.assign(
    at=LOG.index, iso=LOG.ts.dt.strftime("%Y-%m-%d %H:%M:%S"), epoch=LOG.ts.dt.as_unit("s").astype("int64")
)
CLEAN = LOG[["user_id", "action", "item_id", "ts"]]
EVENTS = list(LOG.itertuples())
MAPPINGS = dict(
    re.findall(r"^\| (\w[^|]*) \|.*\| `(\{.*\})` \|$", (Path(__file__).parents[3] / "docs/input.md").read_text(), re.M)
)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def signed_in(event):
    """Half of the users never sign in, and are known by their device."""
    return event.user_id if int(event.user_id[1:]) % 2 else None


def amplitude(e):
    return {
        "$insert_id": f"i{e.at}",
        "event_id": e.at % 3,
        "user_id": signed_in(e),
        "device_id": e.user_id,
        "adid": f"00000000-0000-4000-8000-{int(e.user_id[1:]):012}",
        "event_type": e.action,
        "event_time": f"{e.iso}.000000",
        "server_upload_time": "2026-06-01 00:00:01",
        "event_properties": {"level": e.item_id},
        "user_properties": {},
    }


def mixpanel(e):
    return {
        "event": e.action,
        "properties": {"time": e.epoch, "distinct_id": e.user_id, "$insert_id": f"i{e.at}", "Level": e.item_id},
    }


def segment(e):
    call = {"type": "login"} if e.action == "login" else {"type": "track", "event": e.action}
    ids = {"messageId": f"m{e.at}", "userId": signed_in(e), "anonymousId": e.user_id}
    return call | ids | {"timestamp": e.ts.isoformat(), "sentAt": e.iso, "properties": {"product_id": e.item_id}}


def ga4(e):
    return {
        "event_date": f"{e.ts:%Y%m%d}",
        "event_timestamp": e.epoch * 10**6,
        "event_name": e.action,
        "user_id": None,
        "user_pseudo_id": e.user_id,
        "event_params": [{"key": "page", "value": {"string_value": "x"}}],
        "traffic_source": {"source": "ads"},
        "items": [{"item_id": e.item_id, "price": 1.5}],
    }


def gameanalytics(e):
    data = {"user_id": e.user_id, "client_ts": e.epoch, "category": e.action, "event_id": e.item_id}
    return {"data": data, "arrival_ts": e.epoch + 9, "game_id": 77}


def parquet(records):
    pq.write_table(pa.Table.from_pylist(list(records)), content := io.BytesIO())
    return content.getvalue()


SNOWPLOW = LOG.assign(
    app_id="site", collector_tstamp=LOG.iso, event="unstruct", event_id=LOG.index, domain_userid=LOG.user_id
)
SNOWPLOW = SNOWPLOW.assign(
    user_id=list(map(signed_in, EVENTS)), derived_tstamp=LOG.iso, event_name=LOG.action, page_urlpath=LOG.item_id
)
SHOPIFY = {
    "Name": LOG.index,
    "Email": LOG.user_id,
    "Created at": LOG.iso + " +0000",
    "Lineitem sku": LOG.item_id,
    "Id": LOG.index,
}
RECBOLE = {"user_id:token": LOG.user_id, "item_id:token": LOG.item_id, "rating:float": 4, "timestamp:float": LOG.epoch}
# Each tool's file, and whether it has actions.
EXPORTS = {
    "Amplitude": (
        zipped(**{f"7/7_{at}.json.gz": gzip.compress(lines(map(amplitude, EVENTS[at::2])).encode()) for at in (0, 1)}),
        True,
    ),
    "Mixpanel": (lines(map(mixpanel, EVENTS)), True),
    "Segment": (lines(map(segment, EVENTS)), True),
    "GA4": (parquet(map(ga4, EVENTS)), True),
    "Snowplow": (SNOWPLOW.drop(columns=["action", "item_id", "ts", "at", "iso", "epoch"]).to_csv(index=False), True),
    "Shopify orders": (pd.DataFrame(SHOPIFY).to_csv(index=False), False),
    "GameAnalytics": (lines(map(gameanalytics, EVENTS)), True),
    "RecBole": (pd.DataFrame(RECBOLE).to_csv(index=False, sep="\t"), False),
    "MovieLens `ratings.dat`": ("".join(f"{e.user_id}::{e.item_id}::4::{e.epoch}\n" for e in EVENTS), False),
    "Taobao UserBehavior": ("".join(f"{e.user_id},{e.item_id},9,{e.action},{e.epoch}\n" for e in EVENTS), True),
    "OTTO": (
        lines(
            {
                "session": user,
                "events": [{"aid": e.item_id, "ts": e.epoch * 1000, "type": e.action} for e in own.itertuples()],
            }
            for user, own in LOG.groupby("user_id")
        ),
        True,
    ),
}


def same(path, expected=CLEAN, **settings):
    assert ugl.tokens(path, config={"input": settings}).to_pylist() == ugl.tokens(expected).to_pylist()


def test_the_docs_list_these_tools():
    assert MAPPINGS.keys() == EXPORTS.keys()


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_tools_export_is_read_with_the_mapping_in_the_docs(tool, tmp_path):
    content, has_actions = EXPORTS[tool]
    expected = CLEAN if has_actions else CLEAN.drop(columns="action")
    same(saved(tmp_path / "export", content), expected, **yaml.safe_load(MAPPINGS[tool]))


def with_parameters(e):
    values = {"item_id": {"string_value": e.item_id}, "seconds": {"int_value": e.at}}
    return ga4(e) | {"items": [], "event_params": [{"key": key, "value": value} for key, value in values.items()]}


RECORDS = [{"user_id": e.user_id, "action": e.action, "item_id": e.item_id, "ts": e.iso} for e in EVENTS]
CSV = CLEAN.to_csv(index=False)
BATCHES = [
    {
        "timestamp": "2026-06-01",
        "user": {"id": user},
        "events": own[["action", "item_id"]].assign(time=own.epoch).to_dict("records"),
    }
    for user, own in LOG.groupby("user_id")
]
QUOTES = ['"open', 'closed"', "plain", '"Heroes"']
SHAPES = {
    "batches.jsonl": lines([*BATCHES, {"user": {"id": "idle"}, "events": []}]),
    "batches.parquet": parquet(BATCHES),
    "document.json": json.dumps({"sent": 1, "batch": RECORDS}, indent=2),
    "one-line.json": json.dumps(RECORDS),
    "ga4-with-ids.jsonl": lines(ga4(e) | {"item_id": e.item_id, "user_id": signed_in(e)} for e in EVENTS),
    "log.zip": zipped(**{"log/a.csv": CSV, "README.txt": "Thanks", "__MACOSX/._a.csv": "junk"}),
    "parquet.zip": zipped(**{"a.parquet": parquet(RECORDS)}),
    "unquoted.tsv": "user_id\taction\ttitle\titem_id\tts\n"
    + "".join(f"{e.user_id}\t{e.action}\t{QUOTES[e.at % 4]}\t{e.item_id}\t{e.iso}\n" for e in EVENTS),
    "quoted.tsv": CLEAN.assign(note='a "b"\nc\td').to_csv(index=False, sep="\t"),
    "all-quoted.tsv": CLEAN.to_csv(index=False, sep="\t", quoting=1),
    "finer-time.csv": CLEAN.drop(columns="ts").assign(date=LOG.ts.dt.date, logged_at=LOG.iso),
    "two-times.csv": CLEAN.drop(columns="ts").assign(timestamp=LOG.ts.dt.date, event_time=LOG.iso),
    "time-spent.csv": CLEAN.drop(columns="ts").assign(time=LOG.index % 90, date=LOG.iso),
    "ga4-parameters.jsonl": lines(map(with_parameters, EVENTS)),
    "ga4-parameters.parquet": parquet(map(with_parameters, EVENTS)),
    "mixpanel-merged.jsonl": lines(
        {
            "event": e.action,
            "properties": {
                "time": e.epoch,
                "distinct_id": e.user_id,
                "$user_id": f"x{e.user_id}" if e.at % 2 else None,
                "item": e.item_id,
            },
        }
        for e in EVENTS
    ),
    "orders.jsonl": lines({"order": record | {"customer": {"ts": "2020-01-01"}}} for record in RECORDS),
    "warehouse.csv": pd.concat([CLEAN, CLEAN[:9]]).reset_index(names="id").assign(received_at="2026-06-01"),
    "app-and-ad.csv": CLEAN.rename(columns={"item_id": "sku"}).assign(app_id="shop", ad_id="ad" + LOG.user_id.str[-1]),
    "clock-in-digits.csv": CLEAN.drop(columns="ts").assign(
        date=LOG.ts.dt.strftime("%Y%m%d"), time=LOG.ts.dt.strftime("%H%M%S").astype(int)
    ),
    "tweets.csv": CLEAN.assign(ts=LOG.ts.dt.strftime("%a %b %d %H:%M:%S +0000 %Y")),
    **{
        f"guests-{place}.csv": CLEAN.assign(user_id=[signed_in(e) or word for e in EVENTS], anonymous_id=LOG.user_id)
        for place, word in enumerate(["\\N", "null", "NA", "0"])
    },
    "tenant.csv": CLEAN.drop(columns="user_id").assign(customer_id="acme", device_id=LOG.user_id),
}


@pytest.mark.parametrize("name", SHAPES)
def test_other_shapes_need_no_setting(name, tmp_path):
    same(saved(tmp_path / name, SHAPES[name]))


def test_a_map_and_a_data_frames_records_are_read_by_dotted_names():
    properties = pa.array([[("sku", item)] for item in LOG.item_id], pa.map_(pa.string(), pa.string()))
    same(pa.table(CLEAN.drop(columns="item_id")).append_column("properties", properties))
    same(pd.DataFrame(map(mixpanel, EVENTS)), columns={"item_id": "properties.Level"})


@pytest.mark.parametrize("delimiter", [" ", "^", "<|SEP|>", "§"])
def test_any_delimiter_by_a_setting(delimiter, tmp_path):
    log = saved(tmp_path / "log", CLEAN.assign(ts=LOG.epoch).to_csv(index=False).replace(",", delimiter))
    same(log, delimiter=delimiter)
    if "|" not in delimiter:
        assert command("tokens", "--events", log).refused("input.delimiter")


def test_each_command_says_what_it_made_of_the_columns(tmp_path):
    log = saved(tmp_path / "log.jsonl", lines(map(amplitude, EVENTS)))
    said = command("tokens", "--events", log).err
    first = EVENTS[0].iso
    for part in ("user = 'user_id', or where blank 'device_id'", "item = none", f"({first}.000000 is {first} UTC)"):
        assert part in said and part in ugl.validate(log).notes[0]
    assert "'adid'" in said.partition("ignored")[2]


def test_a_first_event_is_never_taken_for_a_header(tmp_path):
    log = saved(tmp_path / "log.csv", EXPORTS["Taobao UserBehavior"][0])
    with pytest.raises(ugl.InputError, match=r"no header.*header: \[column_1, .*column_4, ts\]"):
        read_events(log, InputConfig(columns={"user_id": EVENTS[0].user_id, "ts": str(EVENTS[0].epoch)}))


@pytest.mark.parametrize(
    ("columns", "advice", "no_advice"),
    [
        ({"Id": LOG.index, "Email": LOG.user_id + "@x.test", "time": LOG.iso}, "user_id: 'Email'", "'Id'?"),
        ({"Id": LOG.index, "who": LOG.user_id, "time": LOG.iso}, "user_id: 'NAME'", "Did you mean"),
        ({"user_id": LOG.user_id, "event": "x", "order": LOG.epoch, "seen": LOG.iso}, "ts: 'seen'", "'order'?"),
        (
            {"user_id": LOG.user_id, "date": LOG.ts.dt.date, "sent_at": LOG.iso, "got_at": LOG.iso},
            "could each be ts",
            "'date'",
        ),
        ({"user_id": None, "ts": LOG.iso}, "None of the", "max_bad_share"),
        (
            {"user_id": LOG.user_id, "ts": LOG.iso, "action": LOG.action.where(LOG.index % 2 == 0)},
            "[FIRST, SECOND]",
            "max_bad",
        ),
    ],
)
def test_advice_comes_from_what_the_columns_hold(tmp_path, columns, advice, no_advice):
    done = command("tokens", "--events", saved(tmp_path / "log.csv", pd.DataFrame(columns)))
    assert done.refused(advice) and no_advice not in done.err


def test_a_column_falls_back_to_another_by_a_setting():
    log = CLEAN.assign(user_id=list(map(signed_in, EVENTS)), cookie=LOG.user_id, device_id="shared")
    same(log, columns={"user_id": ["user_id", "cookie"]})
    same(log, CLEAN[log.user_id.notna()], columns={"user_id": "user_id"})


def test_guests_are_left_out_and_counted_however_the_log_is_split(tmp_path):
    saved(tmp_path / "log/1.csv", CLEAN)
    saved(tmp_path / "log/2.csv", CLEAN.assign(user_id=None))
    done = command("tokens", "--events", tmp_path / "log")
    assert done.code == 0 and f"{len(LOG):,} events (50.0%) have no user ID" in done.err
    same(tmp_path / "log")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_digits_that_spell_a_date_are_never_seconds_since_1970(tmp_path, suffix):
    def spelt(time_format):
        return saved(tmp_path / f"log.{suffix}", CLEAN.assign(ts=LOG.ts.dt.strftime(time_format).astype("int64")))

    same(spelt("%Y%m%d%H"), CLEAN.assign(ts=LOG.ts.dt.floor("h")))
    for time_format, unit in (("%y%m%d%H%M", "min"), ("%d%m%Y%H", "h"), ("%y%m%d%H", "h")):
        assert command("tokens", "--events", spelt(time_format)).refused("time_format", time_format)
        same(spelt(time_format), CLEAN.assign(ts=LOG.ts.dt.floor(unit)), time_format=time_format)
    seconds = pd.DataFrame({"user_id": "a", "ts": range(1701010000, 1701010009)})
    assert read_events(seconds, InputConfig(time_format="epoch"))["ts"][0].as_py().year == 2023


def test_a_zip_of_several_tables_says_how_to_name_one(tmp_path):
    archive = saved(
        tmp_path / "all.zip", zipped(**{"data/ratings.csv": CSV, "data/movies.csv": "item_id,title\n1,a\n"})
    )
    assert command("tokens", "--events", archive).refused("movies.csv", "archive.zip/FILE")
    same(archive / "data/ratings.csv")
    same(archive / "*/rat*")


@pytest.mark.skipif("UGL_TEST_DATA" not in os.environ, reason="UGL_TEST_DATA is not set")
def test_the_reference_exports():
    folders = [path.parent for path in Path(os.environ["UGL_TEST_DATA"]).glob("cases/exports/*/clean.csv")]
    settings = {
        "double-colon": {"header": ["user_id", "item_id", "rating", "ts"]},
        "no-header": {"header": ["user_id", "item_id", "category", "action", "ts"]},
        "wrong-guess-user": {"columns": {"user_id": "Email"}},
    }
    assert folders
    for folder in folders:
        [log] = [*folder.glob("events*"), *folder.glob("ratings*")]
        same(log, folder / "clean.csv", **settings.get(folder.name, {}))


def test_new_files_are_read_as_a_models_were_or_refused(tmp_path):
    files = [saved(tmp_path / f"{name}.csv", "user_id,ts\na,2026-03-02 09:00\n") for name in ("x", "y")]
    tokyo = {"path": "old.csv", "timezone": "Asia/Tokyo"}
    assert [ts.hour for ts in read_events(files, InputConfig().over(InputConfig(events=tokyo)))["ts"].to_pylist()] == [
        0,
        0,
    ]
    with pytest.raises(ugl.InputError, match="named like none of them"):
        read_events(files, InputConfig().over(InputConfig(events=[tokyo, "other.csv"])))


@pytest.mark.parametrize("form", ["%y%m%d%H%M%S", "%d%m%Y%H%M%S", "%Y%m%d%H%M%S%f"])
def test_the_refusal_of_digits_names_their_format_and_a_wrong_one_reads_nothing(tmp_path, form):
    log = saved(tmp_path / "log.csv", CLEAN.assign(ts=LOG.ts.dt.strftime(form)))
    assert command("tokens", "--events", log).refused(f"time_format: '{form}'")
    same(log, time_format=form)
    with pytest.raises(ugl.InputError, match="unreadable"):
        same(CLEAN.assign(ts=LOG.ts.dt.strftime("%y%m%d%H%M")), time_format="%y%m%d%H")


def test_a_tills_id_is_not_taken_for_the_user_in_silence(tmp_path):
    orders = pd.DataFrame(SHOPIFY).assign(**{"Device ID": [f"till{at % 3}" if at % 4 == 0 else "" for at in LOG.index]})
    assert command("tokens", "--events", saved(tmp_path / "orders.csv", orders)).refused("user_id: 'Email'")


def test_any_id_can_be_named_as_the_guests():
    log = CLEAN.assign(user_id=[signed_in(e) or "a99f" for e in EVENTS])
    same(log, log[log.user_id != "a99f"], guests=["a99f"])


def test_a_batch_has_the_properties_of_its_events(tmp_path):
    events = [record | {"properties": {"price": 2}} for record in RECORDS]
    for name, content in {"batch.json": json.dumps({"batch": events}), "flat.jsonl": lines(events)}.items():
        assert read_events(saved(tmp_path / name, content)).column_names[-1] == "property:properties_price"


def test_what_may_surprise_is_said(tmp_path):
    saved(tmp_path / "days/a.csv", CLEAN)
    saved(tmp_path / "days/b.csv", CLEAN.rename(columns={"item_id": "content"}))
    assert "Only some files have an item column" in command("tokens", "--events", tmp_path / "days").err
    listed = saved(tmp_path / "ga4.jsonl", lines(map(ga4, EVENTS)))
    config = saved(tmp_path / "config.yaml", "input: {columns: {item_id: items.item_id}}")
    assert "an event for each entry of 'items'" in command("tokens", "--events", listed, "--config", config).err
    cells = saved(tmp_path / "cells.csv", CLEAN.drop(columns="item_id").assign(items='{"item_id": 1}'))
    assert command("tokens", "--events", cells, "--config", config).refused("not read as JSON")


def test_an_orders_revenue_counts_once_and_each_items_price_stays(tmp_path):
    items = [{"item_id": "a", "price": 2}, {"item_id": "b", "price": 3}]
    (path := tmp_path / "ga4.parquet").write_bytes(
        parquet(ga4(e) | {"items": items, "ecommerce": {"revenue": 5}} for e in EVENTS)
    )
    events = read_events(path, InputConfig(columns={"item_id": "items.item_id"})).to_pandas()
    totals = [events.filter(like=name).iloc[:, 0].astype(float).sum() for name in ("revenue", "price")]
    assert len(events) == 2 * len(EVENTS) and totals == [5 * len(EVENTS)] * 2
