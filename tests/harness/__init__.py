"""Real brokers, a schema registry, data and the proxy, for the tests, the demo and the benchmarks."""
