"""The one place where features plug in. The core knows them only by these names.

A feature is a package in `features/`. It takes part through whichever of these modules it has:

    __init__.py COMMANDS         its rows for the table in `cli/__init__.py`
    queries.py  ANSWERS          the answers to its rows in `messages/queries.py`
    plugin.py   PLUGIN           its jobs, gauges and findings: see `worker/plugin.py`
    audit.py    TRANSFER_CHECK, SIGNED_LOG    see `audit/store_replay.py` and `audit/signature.py`
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Final

FEATURES: Final = ("wallet", "signed_log", "back_office")


def provided(module: str, name: str) -> list[Any]:
    """`name` from this module of each feature that has one. Nothing else of a feature is imported."""
    paths = (f"{__package__}.features.{feature}.{module}" for feature in FEATURES)
    modules = (import_module(path) for path in paths if find_spec(path))
    return [getattr(found, name) for found in modules if hasattr(found, name)]


def commands_of_features() -> dict[str, Any]:
    """Each feature's table, under the start of its modules' names."""
    return {f"features.{one}.": import_module(f"{__package__}.features.{one}").COMMANDS for one in FEATURES}
