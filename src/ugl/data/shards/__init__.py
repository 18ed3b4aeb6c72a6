"""Logs of any size, split by user."""
