from ugl.config.base import Settings


class ServingConfig(Settings):
    pass
