"""Writing rows as Parquet, CSV or JSON Lines, and the SQL that gives those files their types in DuckDB."""

import csv
import glob
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Final, Literal

import msgspec

from ...runtime.errors import SetupError
from ...runtime.files import FileKind, opens_with
from .flat_tables import Columns

Format = Literal["parquet", "csv", "jsonl"]
FlatRow = tuple[object, ...]
Writer = Callable[[BinaryIO, Columns, Sequence[FlatRow]], None]

# An apostrophe gets one too, so that taking one off always gives the text back.
_FORMULA_STARTS: Final = ("=", "+", "-", "@", "＝", "＋", "－", "＠", "'")
VIEWS_FILE: Final = "duckdb-views.sql"
_HEADING: Final = "-- Views of this craps export, for DuckDB 1.1 or later. Each export writes them again.\n"
VIEWS: Final = FileKind("file of views", opens_with(b"-- Views of this craps export"))
_TYPES = {"int": "BIGINT", "float": "DOUBLE", "bool": "BOOLEAN", "text": "VARCHAR", "time": "TIMESTAMPTZ"}
_READERS: Final = {
    "parquet": "read_parquet({files}, hive_partitioning = false)",
    "csv": "read_csv({files}, hive_partitioning = false, auto_detect = false, header = true, "
    "delim = ',', quote = '\"', escape = '\"', new_line = '\\r\\n',\n    columns = {columns})",
    "jsonl": "read_json({files}, hive_partitioning = false, format = 'newline_delimited',\n"
    "    columns = {columns})",
}
# Control characters but tabs and line breaks, and those that change the direction of what follows.
_HIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def visible(text: str, but: str = "") -> str:
    """Users' text with each such character spelled out, as JSON spells it."""
    return _HIDDEN.sub(lambda found: found[0] if found[0] in but else f"\\u{ord(found[0]):04x}", text)


def defused(text: str) -> str:
    """Text that a spreadsheet shows and does not run, even after it has trimmed the start."""
    first = text[:1]
    return "'" + text if first.isspace() or first in _FORMULA_STARTS or not first.isprintable() else text


def write_csv(file: BinaryIO, columns: Iterable[str], rows: Sequence[FlatRow]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(value) for value in row] for row in rows)
    text.detach()


def _cell(value: object) -> object:
    if type(value) is not str:
        return value
    value = visible(value, but="\0")  # A NUL moves nothing on a screen.
    # Where a spreadsheet splits on semicolons or tabs, each of them starts a cell, and a line break a row.
    for separator in ";\t\r\n":
        if separator in value:
            first, *rest = value.split(separator)
            value = separator.join([first, *map(defused, rest)])
    return defused(value)


def _write_jsonl(file: BinaryIO, columns: Columns, rows: Sequence[FlatRow]) -> None:
    encode = msgspec.json.Encoder().encode
    lines = (encode(dict(zip(columns, row, strict=True))) + b"\n" for row in rows)
    file.writelines(visible(line.decode()).encode() for line in lines)


def writer_for(format: Format) -> Writer:
    if format != "parquet":
        return write_csv if format == "csv" else _write_jsonl
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        message = "Parquet needs `pip install 'craps-backend[parquet]'`; or use --format csv or jsonl"
        raise SetupError(message, status=2) from None
    types = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "text": pa.string()}

    def array(kind: str, values: FlatRow) -> object:
        found = pa.array(values, types.get(kind, pa.string()))
        return found.cast(pa.timestamp("us", "UTC")) if kind == "time" else found

    def write(file: BinaryIO, columns: Columns, rows: Sequence[FlatRow]) -> None:
        arrays = list(map(array, columns.values(), zip(*rows, strict=True)))
        pq.write_table(pa.table(arrays, names=list(columns)), file, compression="zstd")

    return write


def views_sql(folder: Path, format: str, tables: Mapping[str, Columns]) -> str:
    home = "'" + glob.escape(str(folder.resolve())).replace("'", "''") + "'"
    statements = [
        "-- If the folder has been moved, start DuckDB in it.\n"
        f"SET VARIABLE craps_export = (SELECT '.' FROM glob({home} || '/export.json') HAVING count(*) = 0)"
    ]
    for name, columns in tables.items():
        if any((folder / name).glob(f"*.{format}")):
            files = f"coalesce(getvariable('craps_export'), {home}) || '/{name}/*.{format}'"
            types = ", ".join(f"'{column}': '{_TYPES[kind]}'" for column, kind in columns.items())
            source = _READERS[format].format(files=files, columns="{" + types + "}")
            # Take off the apostrophes that keep a spreadsheet from running a cell.
            restored = ",\n    ".join(
                f"regexp_replace({column}, '(^|[;\\t\\r\\n])''', '\\1', 'g') AS {column}"
                for column, kind in columns.items()
                if kind == "text"
            )
            query = f"* REPLACE (\n    {restored}\n) FROM {source}" if format == "csv" else f"* FROM {source}"
        else:  # DuckDB refuses a pattern that matches no file.
            nulls = (f'NULL::{_TYPES[kind]} AS "{column}"' for column, kind in columns.items())
            query = f"{', '.join(nulls)} WHERE false"
        statements.append(f"CREATE OR REPLACE VIEW {name} AS SELECT {query}")
    return _HEADING + "".join(f"\n{statement};\n" for statement in statements)
