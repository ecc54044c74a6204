"""Hides aiohttp from the processes that tests start: nats-py would spend a third of each start on it."""

raise ImportError("aiohttp is hidden from the tests' processes")
