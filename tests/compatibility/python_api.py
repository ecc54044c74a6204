"""The Python names of a release, with the arguments that each takes.

To record a release: python -m tests.compatibility.python_api > tests/compatibility/python-VERSION.jsonl
"""

import ast
import importlib
import inspect
import json
from functools import cache
from pathlib import Path

from tests.support.tools import CHECKOUT


@cache
def recorded():
    return [
        json.loads(line) for line in Path(__file__).with_name("python-1.0.jsonl").read_text().splitlines()
    ]


def released_homes(name):
    return [entry["module"] for entry in recorded() if entry.get("name") == name]


def signature_of(found):
    """The signature without its annotations and values, or None for a builtin's."""
    try:
        parameters = inspect.signature(found).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name, p.default is not p.empty] for p in parameters]


def _defined_in(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                if isinstance(target, ast.Name):
                    yield target.id, None


def _entries(name, source):
    module = importlib.import_module(name)
    yield {"module": name}
    defined = dict(_defined_in(ast.parse(source).body))
    for public, node in (dict.fromkeys(getattr(module, "__all__", ())) | defined).items():
        if public.startswith("_"):
            continue
        found = getattr(module, public)
        if not (node or inspect.isclass(found) or inspect.isfunction(found)):
            yield {"module": name, "name": public}
            continue
        yield {"module": name, "name": public, "takes": signature_of(found)}
        for member, definition in _defined_in(node.body if isinstance(node, ast.ClassDef) else ()):
            if definition and not member.startswith("_"):
                method = getattr(found, member)
                takes = signature_of(method) if callable(method) else None
                yield {"module": name, "name": f"{public}.{member}", "member": True, "takes": takes}


def entries():
    for layer in ("domain", "projections", "services"):
        for path in sorted((CHECKOUT / layer).rglob("*.py")):
            parts = path.relative_to(CHECKOUT).with_suffix("").parts
            if parts[-1] != "__main__":
                yield from _entries(".".join(("craps", *parts)).removesuffix(".__init__"), path.read_text())


def broken_calls(old, new):
    """Why a call that fitted the signature `old` might not fit `new`."""
    kinds = {kind for _, kind, _ in new}
    placed = [name for name, kind, _ in new if kind.startswith("POSITIONAL")]
    optional = {name: has_default for name, kind, has_default in new if not kind.startswith("VAR")}
    for place, (name, kind, has_default) in enumerate(old):
        if kind.startswith("VAR"):
            if kind not in kinds:
                yield f"no longer takes *{name}"
        elif name not in optional:
            yield f"no longer takes {name}"
        elif kind.startswith("POSITIONAL") and placed[place : place + 1] != [name]:
            yield f"{name} is no longer argument {place + 1}"
        elif has_default and not optional[name]:
            yield f"{name} is now required"
    known = {name for name, _, _ in old}
    yield from (f"requires {name}" for name in optional if name not in known and not optional[name])


if __name__ == "__main__":
    for entry in entries():
        print(json.dumps(entry))
