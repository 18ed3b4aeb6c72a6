"""From a log to the encoder's tensors and on to user vectors, and the encoder's stored form."""
