"""Named configs, as overrides of the defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {"default": {}, "smoke": {}}
