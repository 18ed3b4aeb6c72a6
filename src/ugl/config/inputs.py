"""Settings of reading, labelling and validating."""

from ugl.config.base import Settings


class InputConfig(Settings):
    pass


class TaskConfig(Settings):
    pass


class ValidationConfig(Settings):
    pass
