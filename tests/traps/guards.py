"""Taking a guard away for the length of one test, to show that the test depends on it."""

import inspect
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import CodeType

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


def _nested(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


@contextmanager
def edited(function, old, new):
    """Run a function as if its source said `new` for `old`: for a guard that is one line in the middle."""
    function = inspect.unwrap(function)
    original, source = function.__code__, inspect.getsource(function)
    if old not in source:
        raise LookupError(f"{function.__qualname__} no longer says {old!r}: point this test at its guard")
    module = Path(original.co_filename).read_text().replace(source, source.replace(old, new))
    codes = _nested(compile(module, original.co_filename, "exec"))
    function.__code__ = next(code for code in codes if code.co_qualname == original.co_qualname)
    try:
        yield
    finally:
        function.__code__ = original
