"""Real servers and tools for the tests, the benchmarks and the chaos runs."""
