"""Finds the Parquet files that a `source` names.

The walk is not `fs.glob`, which lists the far side of a link before the link can be refused, and cannot be cancelled.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import unquote

from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import FILES
from scoreline.datasets.paths import DirEntry, Root, outside, shown

PARQUET_NAME = re.compile(r".*\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|br|lz4))?", re.IGNORECASE | re.DOTALL)
PART_NAME = re.compile(r"(part|[0-9])[^.]*")
"""Hive, Athena and Hadoop give their files no extension."""

MAGIC = b"PAR1"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
LOGS = {"_delta_log": "a Delta Lake table", ".hoodie": "a Hudi table", "_spark_metadata": "a Spark streaming sink"}

Lister = Callable[[str], list[DirEntry]]


def find_files(root: Root, source: str) -> tuple[list[str], list[str]]:
    """The Parquet files in order, each once however it is linked, and the other files that lay among them."""
    parts = [part for part in source.split("/") if part not in ("", ".")]
    if source.startswith("/") or ".." in parts or re.search(r"://|::|[\\\0]|^[A-Za-z]:/", source):
        raise outside("source is a path from the data root: it cannot be absolute, hold '..' or be an address.")
    files, others, entries = dict[str, str](), list[str](), cache(root.entries)
    for file, is_named in _walk(root, entries, parts):
        is_parquet = is_named or PARQUET_NAME.fullmatch(file.name) or PART_NAME.fullmatch(file.name)
        start = None if is_parquet or "." in file.name else _first_bytes(root, file.path)
        if is_parquet or start == MAGIC:
            files.setdefault(root.real_path(file.path), file.path)
        elif start != b"":  # An empty file is a marker, such as SUCCESS.
            others.append(file.path)
        FILES.check(len(files), "source")
    if not files:
        detail = f"No Parquet file matches {quote(source)}. source is a file, a folder or a glob."
        raise Invalid("source_not_found", detail, "source")
    if list(files.values()) != ["/".join(parts)]:
        _refuse_tables_with_logs(files, entries)
    return sorted(files.values()), others


def _first_bytes(root: Root, path: str) -> bytes:
    with root.reaching(path), root.open(path) as stream:
        return bytes(stream.read(len(MAGIC)))


def _walk(root: Root, entries: Lister, parts: Sequence[str]) -> Iterator[tuple[DirEntry, bool]]:
    """Each file, and whether the pattern spells the end of its name. A folder that matches stands for all it holds."""
    waiting, seen = [("", 0)], set[tuple[str, int]]()
    while waiting:
        folder, depth = waiting.pop()
        if (visit := (root.locate(folder), depth)) in seen:
            continue
        seen.add(visit)
        pattern = parts[depth] if depth < len(parts) else "**"
        is_last, further = depth >= len(parts) - 1, []
        for entry in entries(folder):
            if not _matches(entry.name, pattern):
                continue
            if entry.is_folder:
                further.append((entry.path, depth if pattern == "**" else depth + 1))
            elif is_last:
                root.locate(entry.path)
                yield entry, not pattern.endswith("*")
        waiting += reversed(further)
        if pattern == "**" and not is_last:
            waiting.append((folder, depth + 1))


def _matches(name: str, pattern: str) -> bool:
    """Writers keep their markers and unfinished files under names that start with a dot or an underscore."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    is_passed_over = (is_hidden and name[0] != pattern[0]) or name.endswith("_$folder$")
    return name == pattern or (fnmatchcase(name, pattern) and not is_passed_over)


def _refuse_tables_with_logs(paths: Iterable[str], entries: Lister) -> None:
    """Such a table keeps files of rows that were changed, deleted or never committed, and only its log tells which."""
    folders = dict[str, None]()
    for path in paths:
        folder = path
        while (folder := folder.rpartition("/")[0].rstrip("/")) not in folders:
            folders[folder] = None
    for folder in folders:
        if kind := _table_in(folder, entries):
            detail = (
                f"{shown(folder)} is {kind}, whose files include rows that were changed, deleted or never committed. "
                "Export the rows that you want as plain Parquet, to another folder."
            )
            raise Invalid("versioned_table", detail, "source")


def _table_in(folder: str, entries: Lister) -> str | None:
    for entry in entries(folder):
        if entry.name in LOGS:
            return LOGS[entry.name]
        if entry.name == "metadata" and entry.is_folder:
            # A folder that is closed, or that leads out of the root, must not spoil the files beside it.
            with suppress(Invalid):
                if any(".metadata.json" in inner.name for inner in entries(entry.path)):
                    return "an Iceberg table"
    return None


def hive_values(path: str) -> dict[str, str | None]:
    """What folders named as in `region=north` say of every row in the file."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value in ("", HIVE_NULL) else unquote(value) for key, is_pair, value in pairs if is_pair
    }
