"""A config from a preset, a file or a dict, with errors that name the key and its nearest right spelling."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ugl.config import Config
from ugl.config.presets import PRESETS
from ugl.runtime.spelling import nearest, suggestion
from ugl.schema.errors import InputError

ConfigSource = Config | dict[str, Any] | str | Path | None
MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000


def load_config(source: ConfigSource = None) -> Config:
    """A file or dict may start from a preset, which its key `preset` names."""
    if isinstance(source, Config):
        return source
    if isinstance(source, str) and source in PRESETS:
        source = {"preset": source}
    settings = dict(source) if isinstance(source, dict) else read_settings(str(source)) if source else {}
    preset = str(settings.pop("preset", "default"))
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {suggestion(preset, PRESETS)}")
    # A section whose lines are all commented out is null.
    settings = {key: value for key, value in settings.items() if value is not None or key not in Config.model_fields}
    return validated(Config, _merged(PRESETS[preset], settings))


def validated[Model: BaseModel](model: type[Model], settings: dict[str, Any]) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        problems = [_explain(problem, model) for problem in error.errors()[:10]]
        raise InputError("Bad config: " + "\n  ".join(problems)) from None


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged


def read_settings(location: str) -> dict[str, Any]:
    try:
        content = _read_start(location)
    except FileNotFoundError:
        hint = "" if Path(location).suffix else f" {suggestion(location, PRESETS)}"
        raise InputError(f"The config {location!r} is neither a file nor a preset.{hint}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config {location}: {error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"The config {location} is over the limit of {MAX_BYTES // 1024} KB. Is it a data file?")
    try:
        _check_nodes(yaml.compose(content, yaml.SafeLoader), location)
        settings = yaml.safe_load(content) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"The config {location} is not valid YAML or JSON: {error}") from None
    except RecursionError:
        raise InputError(f"The config {location} is nested too deeply.") from None
    if not isinstance(settings, dict):
        raise InputError(f"The config {location} must hold keys and values, such as `seed: 1`.")
    return settings


def _read_start(location: str) -> bytes:
    if "://" in location:
        from pyarrow.fs import FileSystem

        filesystem, path = FileSystem.from_uri(location)
        stream = filesystem.open_input_stream(path)
    else:
        stream = Path(location).expanduser().open("rb")
    with stream:
        return stream.read(MAX_BYTES + 1)


def _check_nodes(root: yaml.Node | None, location: str) -> None:
    """Refuse a key given twice, where YAML would keep the last, and aliases that expand without bound."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        raise InputError(f"{location}, line {key.start_mark.line + 1}: {key.value!r} is given twice.")
                    seen.add(key.value)
                nodes += key, value
        if len(nodes) > MAX_VALUES:
            raise InputError(f"The config {location} expands to more than the limit of {MAX_VALUES:,} values.")


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        *section, name = [part for part in path if not part.isdigit()] or path
        if section[:1] == ["tasks"]:
            section = ["tasks"]  # less the name of the task
        known = list(_keys(model))
        siblings = [other[-1] for other in known if list(other[:-1]) == section]
        elsewhere = [".".join(other) for other in known if other[-1] == name or ".".join(other) == name]
        if elsewhere and not nearest(name, siblings, cutoff=0.8):
            return f"unknown key {key!r}. Did you mean {min(elsewhere, key=len)!r}, each part nested in the last?"
        return f"unknown key {key!r}. {suggestion(name, siblings)}"
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        return f"{key}: {problem['input']!r:.60} is not allowed. {suggestion(str(problem['input']), choices)}"
    if problem["type"] == "value_error":
        return f"{key or 'config'}: {problem['ctx']['error']}"
    if problem["type"] == "string_type" and isinstance(problem["input"], int | float):
        return f"{key}: {problem['input']!r:.60} should be text. Put it in quotes."
    given = "" if problem["type"] == "missing" else f", not {problem['input']!r:.60}"
    return f"{key}: {problem['msg']}{given}."


def _keys(annotation: Any) -> Iterator[tuple[str, ...]]:
    """The path of every key below a type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (name,)
            yield from ((name, *below) for below in _keys(field.annotation))
    for argument in get_args(annotation):
        yield from _keys(argument)
