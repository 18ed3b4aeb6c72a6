"""Feast's online store and snapshots."""
