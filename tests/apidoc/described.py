"""Holding a value against today's AsyncAPI document."""

import json
import re

from jsonschema import Draft7Validator

from craps.services.cli.api import files

DOCUMENT = json.loads(files()["asyncapi.json"])


def objects_in(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from objects_in(child)


def closed(document):
    """With no room for later fields, so that a field which is sent and not described is caught."""
    document = json.loads(json.dumps(document))
    for name, schema in document["components"]["schemas"].items():
        for found in [*objects_in(schema)] if not name.endswith("Headers") else ():
            if found.get("type") == "object" and "properties" in found:
                found["additionalProperties"] = False
    return document


CLOSED = closed(DOCUMENT)


def errors(value, schema, document=CLOSED):
    if isinstance(schema, str):
        schema = {"$ref": f"#/components/schemas/{schema}"}
    validator = Draft7Validator({"allOf": [schema], "components": document["components"]})
    return [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(value)]


def follow(reference):
    node = DOCUMENT
    for key in reference["$ref"].split("/")[1:]:
        node = node[key]
    return follow(node) if "$ref" in node else node


def operation_on(subject):
    for name, operation in DOCUMENT["operations"].items():
        address = follow(operation["channel"])["address"]
        if re.fullmatch(re.sub(r"\{\w+\}", "[^.]+", address.replace(".", r"\.")), subject):
            return name, operation
    return None, None
