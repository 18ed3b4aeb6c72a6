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
    "adfm": {"candidates": ["ugl+msdp"], "scorer": {"members": ["adfm"]}},
    "neural": {"scorer": {"members": ["encoder"]}},
    "rivals": {"candidates": list(OBJECTIVES), "finetune": {"frozen": True, "counts": False}},
    **{name: {"candidates": [name, "scratch"]} for name in OBJECTIVES if name != "scratch"},
}
