"""The main path: the `stack` layout and real topics, between real brokers and clients."""
