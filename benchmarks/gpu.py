"""A whole fit on the CPU, on a GPU, and on a GPU with the preset `gpu`: the scorer's test AUC, and the seconds."""

import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from experiments import Figures, fitted_auc, main

from ugl.config.loading import load_config
from ugl.config.presets import PRESETS


def fit(task: Path, seed: int, scratch: Path, preset: str, on_gpu: bool) -> Figures:
    if on_gpu and not torch.cuda.is_available():
        raise SystemExit("Torch finds no CUDA device.")
    config = load_config(PRESETS[preset] | {"seed": seed})
    start = time.perf_counter()
    with patch("torch.cuda.is_available", return_value=on_gpu):
        auc = fitted_auc(task, config, scratch)
    return {"scorer": auc, "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    experiments = {"cpu": ("default", False), "gpu": ("default", True), "gpu-preset": ("gpu", True)}
    main(__doc__, {name: partial(fit, preset=preset, on_gpu=on) for name, (preset, on) in experiments.items()})
