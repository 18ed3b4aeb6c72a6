from ugl.config.base import Settings


class PromotionConfig(Settings):
    pass
