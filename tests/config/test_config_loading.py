import pytest
from logs import TOKENS, saved, text, tokens

from ugl.config import Config
from ugl.config.loading import MAX_BYTES, load_config

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
REFUSED = {
    "sed: 1": "Did you mean 'seed'?",
    "input: {time_zone: UTC}": "Did you mean 'timezone'?",
    "horizon_days: 7": "Did you mean 'task.horizon_days'",
    "input.timezone: UTC": "each part nested",
    "input: {events: [{path: a.csv, colums: {}}]}": "Did you mean 'columns'?",
    "input: {columns: {userid: player}}": "Did you mean 'user_id'?",
    "task: {kind: chrun}": "Did you mean 'churn'?",
    "task: {horizon_days: -1}": "task.horizon_days",
    "input: {timezone: Berlin}": "Europe/Berlin",
    "input: {encoding: ansi-ish}": "cp1252",
    "preset: smok": "Did you mean 'smoke'?",
    "seed: 1\nseed: 2": "line 2: 'seed' is given twice",
    "seed: [": "not valid YAML",
    "- seed": "keys and values",
    "1: 2": "Bad config",
    "[" * 5000: "nested too deeply",
    ALIASES: "expands to more than",
    "#" * (MAX_BYTES + 1): "limit of 256 KB",
}


@pytest.fixture
def log(tmp_path):
    return saved(tmp_path / "log.csv", text())


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=[content[:30] for content in REFUSED])
def test_a_bad_config_is_answered_with_the_way_out(content, cause, log, tmp_path):
    assert tokens(log, "--config", saved(tmp_path / "config.yaml", content)).refused(cause)


def test_a_config_that_is_not_there(log):
    assert tokens(log, "--config", "smoek").refused("Did you mean 'smoke'?")
    assert tokens(log, "--config", log.parent).refused("Cannot read the config")


def test_a_config_saved_on_windows_with_an_empty_section(log, tmp_path):
    config = saved(tmp_path / "config.yaml", "\ufeffseed: 3\r\ntask:\r\n  # kind: churn\r\n")
    assert load_config(config) == Config(seed=3)
    assert tokens(log, "--config", config).out == TOKENS


def test_a_file_builds_on_a_preset_and_survives_being_passed_on_as_text(tmp_path):
    content = "preset: smoke\ninput: {as_of: 2026-03-01, events: a.csv, columns: {item_id: null}}"
    config = load_config(saved(tmp_path / "config.yaml", content))
    assert config.pretrain == load_config("smoke").pretrain != Config().pretrain
    assert (config.input.as_of, config.input.events[0].path) == ("2026-03-01", "a.csv")
    assert Config.model_validate_json(config.model_dump_json(exclude_unset=True)) == config
