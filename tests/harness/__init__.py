"""Real brokers, a schema registry, data and the proxy, for tests, the demo and benchmarks."""
