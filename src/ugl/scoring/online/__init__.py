"""Scores and top items for single requests, from the batch's own code on a published log."""
