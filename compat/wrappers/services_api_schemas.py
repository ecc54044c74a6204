"""craps.services.api.schemas, as released."""

from collections.abc import Iterable

from ...domain.catalog import CATALOG
from ...services.apidoc.schemas import DEFINITIONS, HASH, TIME, Definitions, Schema, described, ref, summary
from ...services.apidoc.wire import Wire

__all__ = [
    "DEFINITIONS",
    "HASH",
    "MEANINGS",
    "TIME",
    "Definitions",
    "Schema",
    "described",
    "meaning",
    "ref",
    "summary",
]


def _meanings() -> dict[str, dict[str, str]]:
    schemas = Wire().schemas | {row.body.__name__: Definitions().struct(row.body) for row in CATALOG}
    found = {
        owner: {name: field.get("description", "") for name, field in schema.get("properties", {}).items()}
        for owner, schema in schemas.items()
    }
    anywhere = {name: text for fields in reversed(found.values()) for name, text in fields.items()}
    summaries = {owner: schema.get("description", "") for owner, schema in schemas.items()}
    return found | {"anywhere": anywhere, "summaries": summaries}


MEANINGS = _meanings()


def meaning(owners: Iterable[str], field: str) -> str | None:
    found = (MEANINGS.get(owner, {}).get(field) for owner in (*owners, "anywhere"))
    return next(filter(None, found), None)
