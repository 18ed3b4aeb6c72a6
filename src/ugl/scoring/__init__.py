"""A task's scorer and its members."""
