"""Named configs, as overrides of the defaults."""

from typing import Any

from ugl.config.objectives import OBJECTIVES

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "smoke": {
        "candidates": ["ugl+msdp", "scratch"],
        "encoder": {"width": 16, "max_tokens": 12},
        "pretrain": {"steps": 10, "batch_size": 32},
        "summary": {"rows": 2_000, "steps": 20},
        "finetune": {"steps": 20, "batch_size": 128},
        "adfm": {"steps": 10, "batch_size": 128, "max_groups": 16, "keep": 4},
        "trees": {"max_rounds": 15, "forecast_rows": 2_000},
    },
    "gpu": {
        "candidates": ["history-summary", "ugl+msdp", "scratch"],
        "encoder": {"width": 256, "layers": 4, "heads": 4, "dropout": 0.1, "max_tokens": 256, "max_items": 50_000},
        "pretrain": {"steps": 1_000, "batch_size": 512, "learning_rate": 0.001},
        "finetune": {"steps": 600, "batch_size": 256, "learning_rate": 0.001},
    },
    "adfm": {"candidates": ["ugl+msdp"], "scorer": {"members": ["adfm"]}},
    "neural": {"scorer": {"members": ["encoder"]}},
    "rivals": {"candidates": list(OBJECTIVES), "finetune": {"frozen": True, "counts": False}},
    **{name: {"candidates": [name, "scratch"]} for name in OBJECTIVES if name != "scratch"},
}
