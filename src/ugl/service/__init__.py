"""The HTTP service behind `ugl serve`."""
