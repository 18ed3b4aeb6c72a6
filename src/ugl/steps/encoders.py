"""Which encoder a run's tasks stand on: the one that it pretrains, or a registered one."""

from pathlib import Path

from ugl.data.dataset import Dataset

# Pretrained up to the validation rows, and up to the test rows.
FIRST = "first"
FINAL = "encoder"


def encoder_bundle(data: Dataset, chosen: Path | None, which: str = FINAL) -> Path:
    """`chosen` is the output of `choose`. A registered encoder serves both fits."""
    return data.encoder_folder if data.manifest.encoder or chosen is None else chosen / which
