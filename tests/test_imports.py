"""What may be imported. The layers themselves are held by import-linter, in `make lint`."""

import ast
from functools import cache
from importlib.util import resolve_name

import pytest

from tests.support.tools import CHECKOUT

LAYERS = ("domain", "projections", "services")

# All that the domain may import. None of it does I/O or draws a random number.
PURE = {
    "__future__", "abc", "bisect", "codecs", "collections", "contextlib", "copy",
    "dataclasses", "datetime", "decimal", "difflib", "enum", "fractions", "functools", "hashlib", "heapq",
    "hmac", "itertools", "math", "msgspec", "operator", "re", "string", "tomllib", "types", "typing",
    "unicodedata",
}  # fmt: skip
IMPURE_CALLS = {"open", "print", "input", "now", "utcnow", "today", "__import__"}


@cache
def modules(layer):
    found = {path: ast.parse(path.read_text()) for path in sorted((CHECKOUT / layer).rglob("*.py"))}
    assert found
    return [(path.relative_to(CHECKOUT), tree) for path, tree in found.items()]


def imports(layer):
    """(file, full name, whether it was written as a relative import) for everything imported."""
    for file, tree in modules(layer):
        package = ".".join(("craps", *file.parent.parts))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((str(file), alias.name, False) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((str(file), f"{module}.{alias.name}", node.level > 0) for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_our_own_code_is_imported_relatively(layer):
    ours = {"craps", "tests", *LAYERS}
    absolute = [(file, name) for file, name, relative in imports(layer) if not relative]
    assert [(file, name) for file, name in absolute if name.split(".")[0] in ours] == []


def test_the_domain_imports_no_io_clock_or_randomness():
    outside = [(file, name) for file, name, relative in imports("domain") if not relative]
    assert [(file, name) for file, name in outside if name.split(".")[0] not in PURE] == []


def test_the_domain_never_opens_a_file_prints_or_asks_the_time():
    calls = [
        (str(file), node.lineno, getattr(node.func, "id", None) or getattr(node.func, "attr", None))
        for file, tree in modules("domain")
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    ]
    assert [call for call in calls if call[-1] in IMPURE_CALLS] == []


def test_only_the_store_uses_eventsourcing():
    outside = (
        found for layer in LAYERS for found in imports(layer) if not found[0].startswith("services/store")
    )
    assert [name for _, name, _ in outside if name.startswith("eventsourcing")] == []
