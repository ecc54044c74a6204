"""Every Python name of release 1.0 still imports under its old name, and takes the same arguments."""

import importlib
from functools import reduce

import pytest

from tests.compatibility.python_api import broken_calls, recorded, signature_of


def problems(module):
    imported = importlib.import_module(module)
    for entry in recorded():
        if entry["module"] == module and "name" in entry:
            try:
                found = reduce(getattr, entry["name"].split("."), imported)
            except AttributeError:
                yield f"{entry['name']} is gone"
                continue
            if entry.get("takes") is not None:
                for why in broken_calls(entry["takes"], signature_of(found) or []):
                    yield f"{entry['name']}: {why}"


@pytest.mark.parametrize("module", sorted({entry["module"] for entry in recorded()}))
def test_a_released_module_keeps_its_names_and_their_arguments(module):
    assert list(problems(module)) == []


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda a, b=1, c=2, *, d=3: None, False),
        (lambda a: None, True),
        (lambda b, a=1: None, True),
        (lambda a, b: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
    ],
)
def test_a_signature_may_only_gain_optional_arguments(new, breaks):
    assert bool(list(broken_calls(signature_of(lambda a, b=1: None), signature_of(new)))) == breaks
