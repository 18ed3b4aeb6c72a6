"""How a served version's tables were read in training, for commands that read Feast."""

from ugl.config.inputs import FileFormat, InputConfig
from ugl.integrations.feast.reads import served_snapshot
from ugl.schema.models import ENCODER


def trained_input(version: int | None = None) -> InputConfig:
    if not (found := served_snapshot()):
        return InputConfig()
    snapshots, served = found
    return InputConfig(**dict(snapshots.format(version or served.version) or _of_champion()))


def _of_champion() -> FileFormat:
    """Snapshots of ugl 0.1 do not say, until they are next published."""
    from ugl.integrations.mlflow.registry import Registry
    from ugl.integrations.served import champion_info

    info = champion_info(Registry(), ENCODER)
    return info.config.input.of_rows() if info else FileFormat()
