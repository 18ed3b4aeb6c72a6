"""Fitting encoders and scorers."""
