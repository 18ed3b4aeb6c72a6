"""Labels and their splits."""

from ugl.data.tasks.derived import derive_labels

__all__ = ["derive_labels"]
