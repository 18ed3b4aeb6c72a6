"""The config as a pipeline parameter, and what a run form may change of it."""

import json

from ugl.config import Config
from ugl.config.loading import load_config
from ugl.schema.errors import InputError


def config_parameter(config: Config) -> str:
    """Text, because KFP turns the integers of a dict into floats."""
    return config.model_dump_json(exclude_unset=True) if config.model_fields_set else "default"


def resolve_config(parameter: str, candidates: list[str] | None = None) -> Config:
    """The config that a run form names or spells out, held to the candidates that the DAG has branches for."""
    try:
        config = load_config(json.loads(parameter) if parameter.lstrip().startswith("{") else parameter or None)
    except json.JSONDecodeError as error:
        raise InputError(f"The config starts with a brace but is not JSON: {error}.") from error
    if not candidates:
        return config
    if "candidates" in config.model_fields_set and list(config.candidates) != candidates:
        raise InputError(
            f"This pipeline has branches for {', '.join(candidates)}, but the config asks for "
            f"{', '.join(config.candidates)}. Compile one for it: ugl compile --config CONFIG --out FILE."
        )
    return config.model_copy(update={"candidates": tuple(candidates)})


def check_shape(names: list[str], tasks: int, encoder: str, pretrains: bool) -> None:
    """The graph is fixed when it is compiled: it has branches for so many `tasks`, and perhaps none that pretrain."""
    if len(names) != tasks:
        raise InputError(
            f"The run asks for the tasks {', '.join(names)}, but the number of tasks in this pipeline is {tasks}. "
            "Compile one for them: ugl compile --config CONFIG --task NAME --out FILE."
        )
    if not (encoder or pretrains):
        raise InputError(
            "This pipeline was compiled with --encoder, so it cannot pretrain. Name an encoder in the form."
        )
