"""The old names of released modules, functions and classes. Only the installing of this finder is used
by the project itself.

A module that moved whole is a row in `moved.py`. One that was split, or whose names changed, has a file
in `wrappers/`. If its path is still in use, that file supplies only the names that the module has lost.
"""

import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import wrappers
from .moved import MOVED

_WRAPPED = {file.partition(".")[0] for file in os.listdir(wrappers.__path__[0])}  # noqa: PTH208 - pathlib is slow to load


class _Alias:
    """A loader that gives another module, so that both paths lead to the very same objects."""

    def __init__(self, target: str) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._target)


class _Extended:
    """A module's own loader, which then lets the module find its lost names in a wrapper."""

    def __init__(self, loader: Any, wrapper: str) -> None:
        self._loader, self._wrapper = loader, wrapper

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        vars(module)["__getattr__"] = partial(_lost_name, module, self._wrapper)


def _lost_name(module: ModuleType, wrapper: str, name: str) -> Any:
    if name == "__all__":  # For `import *`.
        return [*import_module(wrapper).__all__, *(own for own in vars(module) if own[0] != "_")]
    # `from package import module` asks for the attribute first, and must not load the wrapper.
    path = vars(module).get("__path__")
    is_submodule = path and PathFinder.find_spec(f"{module.__name__}.{name}", path)
    if name[0] != "_" and not is_submodule and name in import_module(wrapper).__all__:
        return getattr(import_module(wrapper), name)
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("craps."):
            return None
        old = name.removeprefix("craps.")
        if (file := old.replace(".", "_")) in _WRAPPED:
            wrapper = f"{wrappers.__name__}.{file}"
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin:  # A folder with no origin is one that an update left behind.
                spec.loader = _Extended(spec.loader, wrapper)  # type: ignore[assignment]
                return spec
            return ModuleSpec(name, _Alias(wrapper))  # type: ignore[arg-type]
        return ModuleSpec(name, _Alias(f"craps.{MOVED[old]}")) if old in MOVED else None  # type: ignore[arg-type]


sys.meta_path.insert(0, _Finder())
