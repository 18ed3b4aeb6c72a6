"""Metrics, selection, promotion and the report."""
