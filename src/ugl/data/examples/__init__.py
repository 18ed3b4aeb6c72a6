"""Logs to try ugl on."""
