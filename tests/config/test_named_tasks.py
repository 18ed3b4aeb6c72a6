import pytest

import ugl
from ugl.config.loading import load_config

TWO = {"tasks": {"churn": None, "buys": {"kind": "conversion", "labels": "buys.csv"}}}


@pytest.mark.parametrize(
    ("settings", "task", "has_labels", "names"),
    [
        ({}, None, False, ["default"]),
        ({}, "spend", True, ["spend"]),
        (TWO, None, False, ["churn", "buys"]),
        (TWO, "buys", False, ["buys", "churn"]),
        (TWO, None, True, ["default", "churn", "buys"]),
        (TWO, "churn", True, ["churn", "buys"]),
        (TWO | {"task": {"horizon_days": 3}}, "soon", False, ["soon", "churn", "buys"]),
        (TWO | {"task": {"side_tasks": [{"kind": "churn"}]}}, None, False, ["churn", "buys"]),
        ({"tasks": {"churn": {}, "default": {}}}, None, False, ["default", "churn"]),
    ],
)
def test_which_tasks_a_run_has(settings, task, has_labels, names):
    assert load_config(settings).task_names(task, has_labels) == names


@pytest.mark.parametrize(
    ("settings", "task", "phrase"),
    [
        (TWO, "chrun", "Did you mean 'churn'"),
        (TWO | {"task": {"horizon_days": 3}}, "churn", "also described"),
        ({}, "", "cannot name a task"),
        ({"tasks": {2024: {}}}, None, "in quotes"),
        ({}, "../up", "cannot name a task"),
        ({"tasks": {"it's": {}}}, None, "cannot name a task"),
        ({"tasks": {"churn": {"horizon_day": 3}}}, None, "horizon_days"),
    ],
)
def test_mistakes_are_named(settings, task, phrase):
    with pytest.raises(ugl.InputError, match=phrase):
        load_config(settings).task_names(task)


def test_a_named_task_has_its_own_settings_and_labels():
    config = load_config(TWO | {"task": {"horizon_days": 3}, "input": {"labels": "main.csv"}})
    described = [config.for_task(name) for name in config.task_names()]
    assert [
        (each.task.kind, each.task.horizon_days, each.input.labels and each.input.labels.path) for each in described
    ] == [
        ("churn", 3, "main.csv"),
        ("churn", None, None),
        ("conversion", None, "buys.csv"),
    ]
