"""`ugl submit`, with the real kfp.Client."""

import json
import threading

import pytest
from kfp_api import Refusal, kfp_api
from services import free_port

from ugl.cli import main
from ugl.pipelines import kfp_client as cluster

SCHEDULES = {"refresh": "0 3 * * *", "retrain": "0 5 * * 1"}


@pytest.fixture
def api():
    with kfp_api() as server:
        yield server


@pytest.fixture
def sync(api, tmp_path, capsys):
    """Does what the GitOps Job does. Returns the result, or else the exit code and the message."""

    def run(seed=0, image="ugl@sha256:a", events="s3://logs/events/", host=api.url, options=(), **deployment):
        config = {"seed": seed, "candidates": ["ugl"], "input": {"events": events}}
        files = {"config": config, "deployment": {"schedules": SCHEDULES} | deployment}
        for name, content in files.items():
            (tmp_path / name).write_text(json.dumps(content))
        code = main(
            [
                "submit",
                "--json",
                *options,
                f"--host={host}",
                f"--image={image}",
                *(f"--{n}={tmp_path / n}" for n in files),
            ]
        )
        out, err = capsys.readouterr()
        return (code, err) if code else json.loads(out)

    return run


def enabled(api):
    return [schedule for schedule in api.stored["recurringRuns"] if schedule["status"] == "ENABLED"]


def crons(api):
    return sorted(schedule["trigger"]["cron_schedule"]["cron"] for schedule in enabled(api))


def once(action, request):
    pending = [action]
    return lambda *seen: pending.pop()() if seen == request and pending else None


def refuse(status):
    raise Refusal(status)


def test_ten_syncs_give_one_run_and_one_schedule_of_each_kind(api, sync):
    results = [sync(service_account="ugl-runner") for _ in range(10)]
    assert [result["started"] for result in results] == [True] + [False] * 9
    (run,) = api.stored["runs"]
    assert run["service_account"] == "ugl-runner"
    assert len(api.stored["recurringRuns"]) == 2
    assert crons(api) == ["0 0 3 * * *", "0 0 5 * * 1"]
    assert all(schedule["no_catchup"] and schedule["max_concurrency"] == 1 for schedule in enabled(api))
    spec = api.find("pipeline_versions", run["pipeline_version_reference"]["pipeline_version_id"])["pipeline_spec"]
    assert {step["container"]["image"] for step in spec["deploymentSpec"]["executors"].values()} == {"ugl@sha256:a"}
    assert "s3://logs/events/" in spec["root"]["inputDefinitions"]["parameters"]["config"]["defaultValue"]


def test_runs_and_schedules_keep_their_artifacts_where_erasure_looks(api, sync, monkeypatch):
    monkeypatch.setenv("UGL_PIPELINE_ROOT", "s3://logs/runs")
    assert "UGL_PIPELINE_ROOT" in sync(pipeline_root="s3://logs/elsewhere")[1]
    sync()
    roots = [each["runtime_config"]["pipeline_root"] for each in (*api.stored["runs"], *enabled(api))]
    assert roots == ["s3://logs/runs"] * 3


def test_only_the_config_the_image_or_the_counter_starts_a_run(api, sync):
    sync()
    for change in ({"seed": 1}, {"image": "ugl@sha256:b"}, {"retrain_counter": 1}):
        assert sync(**change)["started"]
    assert not sync(retries=3, schedules={"refresh": "0 4 * * *"})["started"]
    assert len(api.stored["runs"]) == 4
    # By now the schedules fill several pages.
    assert len(api.stored["recurringRuns"]) > 4
    assert crons(api) == ["0 0 4 * * *"]
    newest = api.stored["pipeline_versions"][-1]["pipeline_version_id"]
    assert enabled(api)[0]["pipeline_version_reference"]["pipeline_version_id"] == newest


def test_a_task_and_an_encoder_reach_the_run_and_its_schedule(api, sync):
    sync()
    options = ["--task=spend", "--encoder=champion"]
    assert [sync(options=options)["started"] for _ in range(2)] == [True, False]
    version = api.stored["runs"][-1]["pipeline_version_reference"]
    form = api.find("pipeline_versions", version["pipeline_version_id"])["pipeline_spec"]["root"]["inputDefinitions"]
    assert [form["parameters"][name]["defaultValue"] for name in ("task", "encoder")] == ["spend", "champion"]
    assert version in [schedule["pipeline_version_reference"] for schedule in enabled(api)]


def test_schedules_changed_by_hand_are_put_right(api, sync):
    sync()
    retrain, refresh = api.stored["recurringRuns"]
    retrain["status"] = "DISABLED"
    api.add("recurringRuns", refresh)
    api.add("recurringRuns", refresh | {"display_name": "someone else's"})
    sync()
    assert [schedule["status"] for schedule in api.stored["recurringRuns"]] == [
        "ENABLED",
        "ENABLED",
        "DISABLED",
        "ENABLED",
    ]


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    "path", ["experiments", "pipelines/upload", "pipelines/upload_version", "runs", "recurringruns"]
)
def test_a_submission_that_failed_at_any_write_can_be_repeated(api, sync, path, moment):
    setattr(api, moment, once(lambda: refuse(504), ("POST", path)))
    code, message = sync()
    assert code == 1 and "504" in message and "again is safe" in message
    sync()
    assert (len(api.stored["runs"]), len(api.stored["recurringRuns"]), len(enabled(api))) == (1, 2, 2)


def test_a_reply_that_never_comes_is_given_up_on_and_its_run_is_found(api, sync, monkeypatch):
    given_up = threading.Event()
    api.after = once(given_up.wait, ("POST", "runs"))
    monkeypatch.setattr(cluster, "REQUEST_SECONDS", 2)
    code, message = sync()
    given_up.set()
    assert code == 1 and "did not answer" in message
    assert not sync()["started"]
    assert len(api.stored["runs"]) == 1


def test_of_two_racing_submissions_one_run_survives(api, sync):
    name = sync()["run_name"]
    rival = api.stored["runs"].pop()
    api.before = once(lambda: api.add("runs", rival), ("POST", "runs"))
    assert not sync()["started"]
    assert [(run["display_name"], run["state"]) for run in api.stored["runs"]] == [
        (name, "PENDING"),
        (name, "CANCELING"),
    ]


def test_a_rival_that_creates_the_experiment_first_is_joined(api, sync):
    api.before = once(lambda: api.add("experiments", {"display_name": "ugl"}), ("POST", "experiments"))
    assert sync()["started"]
    assert len(api.stored["experiments"]) == 1


def test_multi_user_needs_its_namespace_and_follows_a_rotating_token(api, sync, tmp_path, monkeypatch):
    api.namespace, api.token = "games", "token-"
    assert sync() == (2, "ugl: This is a multi-user Kubeflow: set `namespace` in the deployment settings.\n")
    assert "KF_PIPELINES_SA_TOKEN_PATH" in sync(namespace="games")[1]

    def rotate(*_):
        api.token += "x"
        (tmp_path / "token").write_text(api.token)

    rotate()
    monkeypatch.setenv("KF_PIPELINES_SA_TOKEN_PATH", str(tmp_path / "token"))
    code, message = sync(namespace="other")
    assert code == 1 and "403" in message and "ugl-submit" in message and api.token not in message
    api.after = rotate
    assert sync(namespace="games")["started"]


def test_mistakes_are_named_and_submit_nothing(api, sync):
    assert "did not answer" in sync(host=f"http://127.0.0.1:{free_port()}")[1]
    assert "'retries'" in sync(retrys=2)[1]
    assert "input.events" in sync(events=[])[1]
    assert "schedules.refresh" in sync(schedules={"refresh": "0 0 3 * * *"})[1]
    assert not any(api.stored.values())
