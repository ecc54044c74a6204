"""Taking a guard away for the length of one test, to show that the test depends on it."""

from contextlib import ExitStack, contextmanager

import pytest


class Trap:
    """Each test runs twice: it must pass as the code stands, and fail without its guard."""

    def __init__(self, guarded):
        self.guarded = guarded
        self.patience = 60 if guarded else 0.7  # Seconds to wait for what never comes without the guard.

    @contextmanager
    def __call__(self, *removals, fails_with=AssertionError):
        with ExitStack() as stack:
            if not self.guarded:
                for removal in removals:
                    stack.enter_context(removal)
                stack.enter_context(pytest.raises(fails_with))
            yield
