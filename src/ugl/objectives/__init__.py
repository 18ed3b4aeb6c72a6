"""Self-supervised objectives for the encoder."""
