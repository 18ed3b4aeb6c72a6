"""A served score is the one that `ugl predict` gives on the same log, with the request's events added to it."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from logs import START, impressions, play_log
from planted import Stages, smoke

import ugl
from ugl.schema.models import ENCODER, Model
from ugl.service.protocol import PredictRequest, TopItemsRequest
from ugl.service.replica import Replica

pytestmark = pytest.mark.usefixtures("in_process")
RNG = np.random.default_rng(0)
WHOLE = play_log(users=400, days=100, items=40)
WHOLE = WHOLE.assign(amount=RNG.lognormal(size=len(WHOLE)).round(2), device=RNG.choice(["PC", "phone"], len(WHOLE)))
ITEMS = pd.DataFrame({"item_id": [f"g{number}" for number in range(45)]})
ITEMS = ITEMS.assign(
    genre=ITEMS.index % 4,
    title=[f"part{at % 7} of saga{at % 9}" for at in ITEMS.index],
    price=ITEMS.index % 5,
    ts=START,
)
ITEMS = pd.concat([ITEMS, ITEMS.assign(price=ITEMS.price + 1, ts=START + pd.Timedelta(days=60))])
USERS = pd.DataFrame(
    {"user_id": [f"u{number}" for number in range(420)], "country": RNG.choice(list("abc"), 420), "ts": START}
)
USERS = pd.concat(
    [USERS.assign(level=USERS.index % 3), USERS.assign(level=USERS.index % 4, ts=START + pd.Timedelta(days=97))]
)
QUICK = {"candidates": ["history-summary"], "trees": {"max_rounds": 50, "forecast_rows": 5000}}
COARSE_LIKES = WHOLE.ts.dt.floor("min").mask(WHOLE.action == "purchase", WHOLE.ts.dt.floor("D"))
CASES = {
    "impressions": (WHOLE, {}),
    "coarse": (WHOLE.assign(ts=COARSE_LIKES), {}),
    "clicks on a sample": (
        WHOLE,
        {"task": {"kind": "sampled_clicks", "action": "click"}, "sample": {"max_events": 6000}},
    ),
    "spend": (WHOLE, {"task": {"kind": "amount", "property": "amount", "horizon_days": 7}}),
}


def before(log, day):
    return log[log.ts < START + pd.Timedelta(days=day)]


def as_json(table):
    return json.loads(table.to_json(orient="records", date_format="iso", date_unit="us"))


@pytest.fixture(scope="module", params=CASES)
def served(request, tmp_path_factory):
    """Trained on 90 days, and refreshed on 95."""
    folder = tmp_path_factory.mktemp("served")
    log, settings = CASES[request.param]
    labels = None
    if not settings:
        labels = impressions(before(log, 89), 3000).assign(
            slot=RNG.choice(["top", "side"], 3000), rank=RNG.random(3000)
        )
        labels["label"] = RNG.random(3000) < 0.2 + 0.5 * (labels.slot == "top")
    tables = (
        each if each is None else pa.Table.from_pandas(each, preserve_index=False)
        for each in (before(log, 90), labels, ITEMS, USERS)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder / "home"))
        Stages(folder, smoke(**QUICK, **settings), *tables, only=None)
        ugl.promote(1)
        ugl.refresh(before(log, 95))
        replica = Replica()
        replica.update()
        assert not replica.troubles
        yield replica.served, log


@pytest.mark.parametrize("has_fresh", [False, True])
def test_a_served_score_equals_the_batchs(served, has_fresh):
    models, log = served
    scorer = models[Model("default")]
    as_of = scorer.edition.as_of
    known = before(log, 95)
    users = [*known.user_id[known.ts > as_of - pd.Timedelta(days=2)].unique()[:6], "u419", "stranger"]
    rows = pd.DataFrame(
        {"user_id": RNG.choice(users, 200), "item_id": RNG.choice([*ITEMS.item_id, "a new", "z new"], 200)}
    )
    rows = rows.assign(
        ts=as_of + pd.to_timedelta(RNG.choice([0, 600, 200_000], 200), "s"), slot="top", rank=RNG.random(200)
    )
    fresh = before(log, 97)[lambda each: (each.ts >= as_of) & has_fresh]
    basket = fresh[-3:].assign(
        user_id=users[0], ts=as_of + pd.Timedelta(seconds=120), item_id=["z new", "g1", "a new"][: len(fresh)]
    )
    fresh = pd.concat([fresh, basket.assign(action="unheard of"), basket])
    repeated = known[known.user_id == users[0]][-5:][: 5 * has_fresh]
    answer = scorer(PredictRequest(instances=as_json(rows), events=as_json(pd.concat([fresh, repeated]))))
    expected = ugl.predict(pd.concat([known, fresh]), rows)["score"].to_numpy()
    assert [each["score"] for each in answer["predictions"]] == pytest.approx(expected, rel=1e-4, abs=1e-6)
    statuses = np.array([each["status"] for each in answer["predictions"]])
    assert list(np.char.startswith(statuses, "unknown_user")) == list(rows.user_id.isin(["u419", "stranger"]))
    assert list(np.char.endswith(statuses, "item")) == list(rows.item_id.str.endswith("new") & scorer.has_item)


@pytest.mark.parametrize("new", [False, True])
def test_served_top_items_equal_the_batchs(served, new):
    models, log = served
    users = [*before(log, 95).user_id[:3], "stranger"]
    expected = ugl.recommend(before(log, 95), 5, new, users=users).to_pandas()
    for user, own in expected.groupby("user_id"):
        found = models[ENCODER](TopItemsRequest(user_id=user, top=5, new=new))["items"]
        assert {each["item_id"]: each["score"] for each in found} == pytest.approx(
            dict(zip(own.item_id, own.score, strict=True))
        )
    seen = {"user_id": user, "item_id": found[0]["item_id"], "action": "click", "ts": models[ENCODER].stamp["as_of"]}
    again = models[ENCODER](TopItemsRequest(user_id=user, new=True, events=[seen]))["items"]
    assert seen["item_id"] not in {each["item_id"] for each in again}


@pytest.mark.parametrize("served", ["spend"], indirect=True)
def test_a_mistake_in_a_fresh_events_property_is_refused(served):
    scorer = served[0][Model("default")]
    event = {"user_id": "u1", "ts": scorer.edition.as_of.isoformat(), "action": "purchase", "item_id": "g1"}
    event |= {each.name: None for each in scorer.properties if each.name != "amount"}

    def ask(**properties):
        return scorer(PredictRequest(instances=[{"user_id": "u1"}], events=[event | properties]))

    assert ask(amount="$20") == ask(amount=20) != ask(amount=None)
    for mistake in ({"amount": "lots"}, {"amuont": 20}):
        with pytest.raises(ugl.InputError, match="'amount'"):
            ask(**mistake)
