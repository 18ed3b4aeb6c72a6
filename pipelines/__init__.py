"""The DAGs: wiring, running, compiling and submitting."""
