"""Nothing in the code is missing from the docs. docs/api is generated, and has its own test."""

import ast
import importlib
import json
import re

from craps.domain.errors import STATUS
from craps.services.cli.output.flags import commands
from craps.services.store.event_store import FORMAT
from tests.apidoc.described import errors
from tests.compatibility.recorded import RECORDED
from tests.compatibility.rows import read_rows
from tests.support.tools import CHECKOUT

DOCS = CHECKOUT / "docs"
UNITS = {"": 1, "s": 1, "KiB": 2**10, "MiB": 2**20}


def page(name):
    return (DOCS / name).read_text()


def source():
    for layer in ("domain", "projections", "services"):
        for file in (CHECKOUT / layer).rglob("*.py"):
            yield str(file.relative_to(CHECKOUT)), ast.parse(file.read_text())


def calls(tree, name):
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in found if getattr(call.func, "id", None) == name]


def test_every_subject_has_its_entry():
    entries = "".join(page(f"api/{name}.md") for name in ("commands", "queries", "events", "wallet"))
    addresses = {channel["address"] for channel in json.loads(page("api/asyncapi.json"))["channels"].values()}
    written = {re.sub(r"<(\w+)>", r"{\1}", s) for s in re.findall(r"(?m)^`(craps\..+)`$", entries)}
    assert written == addresses - {None}


def test_every_error_code_has_its_entry_under_its_status_with_its_details():
    entries = {}
    for section in page("errors.md").split("\n## ")[1:]:
        statuses = [int(status) for status in re.findall(r"\d{3}", section.partition(":")[0])]
        for code, when, details in re.findall(r"^\| `(\w+)` \|(.+?)\|(.*?)\|.+\|$", section, re.MULTILINE):
            status = statuses[0] if len(statuses) == 1 else int(when[:4])
            entries[code] = status, set(re.findall(r"`(\w+)`", details))
    given = {code: (status, set()) for code, status in STATUS.items()}
    for _, tree in source():
        for call in calls(tree, "Refusal"):
            if isinstance(call.args[0], ast.Constant):
                given[call.args[0].value][1].update(keyword.arg for keyword in call.keywords if keyword.arg)
    given["wallet_refused"][1].add("code")
    assert entries == given


def bounds_in(file, tree):
    """Its MAX_ and MOST_ constants (no value yet), and its caches whose size is a bare number."""
    for node in tree.body:
        for target in [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", ()):
            if re.match("_?(MAX|MOST)_", ast.unparse(target)):
                yield f"{file}:{target.id}", None
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            name, parts = node.name, node.decorator_list
        elif isinstance(node, ast.Assign):
            name, parts = ast.unparse(node.targets[0]).removeprefix("self."), [node.value]
        elif isinstance(node, ast.AnnAssign) and node.value:
            name, parts = ast.unparse(node.target).removeprefix("self."), [node.value]
        else:
            continue
        sizes = (keyword.value for part in parts for c in calls(part, "lru_cache") for keyword in c.keywords)
        yield from ((f"{file}:{name}", size.value) for size in sizes if isinstance(size, ast.Constant))


def test_every_limit_is_stated_with_its_true_value():
    rows = re.findall(r"(?m)^\|[^|]+\| ([\d,.^]+) ?(\w*) \|.*`(\S+\.py:\w+)` \|$", page("limits.md"))
    stated = {
        place: (10 ** int(number[3:]) if "^" in number else float(number.replace(",", ""))) * UNITS[unit]
        for number, unit, place in rows
    }
    bounds = dict(bound for file, tree in source() for bound in bounds_in(file, tree))

    def value(place):
        file, name = place.split(":")
        module = importlib.import_module("craps." + file.removesuffix(".py").replace("/", "."))
        return bounds.get(place) or getattr(module, name, "gone")

    wrong = {place: value(place) for place in {*bounds, *stated} if stated.get(place) != value(place)}
    assert not wrong, f"docs/limits.md should say {wrong}"


def test_every_command_flag_and_variable_has_its_entry():
    sections = dict(section.split("\n", 1) for section in page("api/flags.md").split("\n## ")[1:])
    missing = []
    for path, command in commands():
        for param in (param for param in command.params if param.param_type_name == "option"):
            if f"`{param.opts[0]}`" not in sections.get(path, ""):
                missing.append(f"{path} {param.opts[0]}")
            if param.envvar and f"`{param.envvar}`" not in page("api/flags.md"):
                missing.append(param.envvar)
    assert not missing, f"not in docs/api/flags.md: {missing}"


def test_every_setting_of_the_server_is_explained_to_operators():
    flags = [param.opts[0] for param in dict(commands())["craps serve"].params]
    assert [name for name in (*flags, "CRAPS_SEED_KEY") if f"`{name}`" not in page("operating.md")] == []


def test_the_stored_formats_page_names_every_table_stream_and_topic():
    text = page("storage-format.md")
    store = "\n".join(file.read_text() for file in (CHECKOUT / "services/store").glob("*.py"))
    tables = re.findall(r"CREATE TABLE (?:IF NOT EXISTS )?(\w+)", (RECORDED / "sqlite.sql").read_text())
    tables += re.findall(r"CREATE TABLE (\w+) \(", store)
    rows = [
        *(r for r in read_rows("events.jsonl") if r.stream[:2] not in ("t:", "a:")),
        *read_rows("snapshots.jsonl"),
    ]
    assert {name for name in (*tables, *(row.topic for row in rows)) if f"`{name}`" not in text} == set()
    assert f"This is format {FORMAT}." in text


def test_the_references_examples_fit_their_schemas():
    examples = re.findall(r"```json (\w+)\n(.*?)```", page("reference.md"), re.DOTALL)
    assert len(examples) == page("reference.md").count("```json") > 0
    assert [problem for schema, text in examples for problem in errors(json.loads(text), schema)] == []


def test_the_references_links_lead_somewhere():
    names = ("reference.md", "integrating.md", "errors.md", "limits.md", "storage-format.md")
    broken = set()
    for file in (*(DOCS / name for name in names), *(DOCS / "api").glob("*.md")):
        for path, anchor in set(re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", file.read_text())):
            target = file.parent / path
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if target.exists() else None
            if headings is None or (
                anchor
                and anchor not in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            ):
                broken.add((file.name, path, anchor))
    assert broken == set()
