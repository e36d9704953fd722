"""Finds the Parquet files that a `source` names, under a root that no path leaves. No message says where that is.

The walk is not `glob`, which lists the far side of a link before the link can be refused.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache
from glob import has_magic
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from scoreline.core.errors import Invalid, Refusal, Unavailable, quote
from scoreline.core.limits import FILES
from scoreline.datasets.backend import Backend
from scoreline.readers.where import NoRowLeft

ADDRESS = re.compile(r"(?P<root>\w+://[^/]*/?)(?P<path>.*)")
PARQUET_NAME = re.compile(r".*\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|br|lz4))?", re.IGNORECASE | re.DOTALL)
PART_NAME = re.compile(r"(part|[0-9])[^.]*")
"""Hive, Athena and Hadoop give their files no extension."""

MAGIC = b"PAR1"
LOGS = {"_delta_log": "a Delta Lake table", ".hoodie": "a Hudi table", "_spark_metadata": "a Spark streaming sink"}
SHOWN_LENGTH = 200


class Entry(NamedTuple):
    path: str
    """From the root, with `/` between its parts on every system."""

    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Root(ABC):
    def __init__(self, address: str, is_confined: bool) -> None:
        self.address = address
        self.is_confined = is_confined
        self._listed = cache(self._list)

    def __reduce__(self) -> tuple[Callable[..., "Root"], tuple[str, bool]]:
        """A worker reaches the store by itself, with its own credentials."""
        return type(self), (self.address, self.is_confined)

    @abstractmethod
    def _list(self, folder: str) -> dict[str, bool]:
        """The names in a folder, and whether each is a folder."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]: ...

    def real_path(self, path: str) -> str:
        """From the root, through no link."""
        return path

    def matching(self, folder: str, pattern: str) -> list[Entry]:
        with reaching(folder):
            entries = [Entry(_within(folder, name), is_folder) for name, is_folder in self._listed(folder).items()]
        return [entry for entry in entries if _matches(entry.name, pattern)]


class Disk(Root):
    def __init__(self, address: str, is_confined: bool) -> None:
        super().__init__(address, is_confined)
        self._base = Path(os.path.realpath(address))

    def _locate(self, path: str) -> Path:
        real = Path(os.path.realpath(self._base / path))
        if self.is_confined and not real.is_relative_to(self._base):
            raise _outside(f"{shown(path)} is a link that leads out of the data root.")
        return real

    def real_path(self, path: str) -> str:
        return self._locate(path).as_posix().removeprefix(self._base.as_posix()).removeprefix("/")

    def _list(self, folder: str) -> dict[str, bool]:
        with os.scandir(self._locate(folder)) as listing:
            # Links come last: one such as `current` must not hide the columns in the name `day=3`.
            ordered = sorted(listing, key=lambda each: (each.is_symlink(), each.name))
        return {each.name: os.path.isdir(each) if each.is_symlink() else each.is_dir() for each in ordered}

    def matching(self, folder: str, pattern: str) -> list[Entry]:
        """A name that is spelt out is looked up, since a folder may let one pass and yet not be listed."""
        if has_magic(pattern):
            return super().matching(folder, pattern)
        place = f"{self._locate(folder)}{os.sep}{pattern}"
        return [Entry(_within(folder, pattern), os.path.isdir(place))] if os.path.lexists(place) else []

    def open(self, path: str) -> IO[bytes]:
        place = self._locate(path)
        # Opening a pipe would wait for ever.
        if not os.path.isfile(place):
            raise FileNotFoundError
        stream: IO[bytes] = pa.OSFile(os.fsencode(place))
        return stream


class ObjectStore(Root):
    def __init__(self, address: str, is_confined: bool) -> None:
        super().__init__(address, is_confined)
        try:
            import fsspec

            self._store, base = fsspec.url_to_fs(address, use_listings_cache=False)
        except (ImportError, ValueError):
            detail = "No fsspec package for this kind of address is installed. scoreline[cluster] brings that of S3."
            raise Invalid("source_unavailable", detail, "source") from None
        self._base = base.rstrip("/")

    def _list(self, folder: str) -> dict[str, bool]:
        place = f"{self._base}/{folder}".rstrip("/")
        listed: list[dict[str, Any]] = self._store.ls(place, detail=True)
        if any(each.get("islink") or each["type"] == "link" for each in listed):
            raise _outside(f"{shown(folder)} holds a link, and links are followed only in a local data root.")
        keys = [(each["name"].rstrip("/"), each["type"] == "directory") for each in listed]
        found = [(key.rpartition("/")[2], is_folder) for key, is_folder in keys if key != place]
        if (place, True) in keys:
            # A key such as runs//a.parquet lies in a folder with no name, which only a search of all keys enters.
            hidden = (key.removeprefix(f"{place}/") for key in self._store.find(place, prefix="/"))
            found += [(match[1], bool(match[2])) for key in hidden if (match := re.match(r"(/+[^/]+)(/?)", key))]
        # In this order, a folder hides an empty object that marks it.
        return {name: is_folder for name, is_folder in sorted(found) if name.lstrip("/") not in ("", ".", "..")}

    def open(self, path: str) -> IO[bytes]:
        stream: IO[bytes] = self._store.open(f"{self._base}/{path}", "rb", cache_type="none")
        return stream


class Files(NamedTuple):
    root: Root
    start: str
    """The folder in which the search began. It is no part of the source, and neither are those above it."""

    paths: list[str]
    """In order, each once however it is linked."""

    others: list[str]
    """What lay among them and is no Parquet file."""


def _rooted(source: str, backend: Backend) -> tuple[Root, str, list[str]]:
    """The root, the folder in it at which a search begins, and the parts of the pattern from there."""
    address, start, pattern = _anchored(source) if backend.root is None else (backend.root, "", source)
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if backend.is_confined and (".." in parts or re.search(r"://|::|[\\\0]|^([A-Za-z]:)?/", source)):
        raise _outside("source is a path from the data root: it cannot be absolute, hold '..' or be an address.")
    address = address.removeprefix("file://")
    return (ObjectStore if "://" in address else Disk)(address, backend.is_confined), start, parts


def find_files(source: str, backend: Backend) -> Files:
    root, start, parts = _rooted(source, backend)
    files: dict[str, str] = {}
    others = []
    for file, is_named in _walk(root, start, parts):
        real = root.real_path(file.path)
        is_parquet = is_named or PARQUET_NAME.fullmatch(file.name) or PART_NAME.fullmatch(file.name)
        opening = None if is_parquet or "." in file.name else _opening(root, file.path)
        if is_parquet or opening == MAGIC:
            files.setdefault(real, file.path)
        elif opening != b"":  # An empty file is a marker, such as SUCCESS.
            others.append(file.path)
        FILES.check(len(files), "source")
    if not files:
        detail = f"No Parquet file matches {quote(source)}. source is a file, a folder or a glob."
        raise Invalid("source_not_found", detail, "source")
    if list(files.values()) != [_within(start, "/".join(parts))]:
        _refuse_tables_with_logs(root, files)
    return Files(root, start, sorted(files.values()), others)


class DeltaLog(NamedTuple):
    """The current version of a Delta table. `deltalake` reads the log, and the files are read through the root."""

    root: Root
    folder: str
    dataset: Any
    """pyarrow's, which knows each file's partition and statistics."""

    def files(self, expression: Any) -> dict[str, dict[str, Any]]:
        """Those in which a row may meet a pyarrow expression, in order, each with the values of its partition."""
        from pyarrow.dataset import get_partition_keys

        files = {}
        for file in self.dataset.get_fragments(expression):
            if ".." in file.path.split("/") or "://" in file.path or file.path.startswith("/"):
                raise _outside(f"{shown(self.folder)} lists a file outside its folder.")
            files[_within(self.folder, file.path)] = get_partition_keys(file.partition_expression)
        if not files:
            raise no_row_left()
        return dict(sorted(files.items()))


def find_delta_log(source: str, backend: Backend) -> DeltaLog | None:
    """None unless the source is the folder of a Delta table."""
    root, start, parts = _rooted(source, backend)
    folder = "/".join(filter(None, [start, *parts]))
    logs = []
    with suppress(Invalid):
        logs = root.matching(folder, "_delta_log")
    if not logs:
        return None
    try:
        import deltalake
    except ImportError:
        raise Invalid("source_unavailable", "Delta needs: pip install 'scoreline[delta]'.", "source") from None
    # The library reads the log by itself, so any link in it that leaves the root is refused first.
    for entry in root.matching(logs[0].path, "*"):
        root.real_path(entry.path)
    with reaching(logs[0].path), suppress(deltalake.exceptions.DeltaError):
        return DeltaLog(root, folder, deltalake.DeltaTable(f"{root.address.rstrip('/')}/{folder}").to_pyarrow_dataset())
    detail = (
        f"{shown(folder)} is a Delta Lake table with deletion vectors, column mapping or another feature "
        "that is not read, or its log is damaged. Export it as plain Parquet."
    )
    raise Invalid("versioned_table", detail, "source")


def _anchored(source: str) -> tuple[str, str, str]:
    """For a source that no root confines: its disk or bucket, the nearest folder that holds all of it, and the rest."""
    if address := ADDRESS.fullmatch(source):
        path = address["path"].rstrip("/")
        start = "/".join(takewhile(lambda part: not has_magic(part), path.split("/")[:-1]))
        return address["root"], start, path.removeprefix(start)
    whole = Path(os.path.abspath(os.path.expanduser(source)))
    folder = next(filter(os.path.isdir, whole.parents), whole)
    return folder.anchor, "/".join(folder.parts[1:]), whole.relative_to(folder).as_posix()


def _walk(root: Root, start: str, parts: Sequence[str]) -> Iterator[tuple[Entry, bool]]:
    """Each file, and whether the pattern spells the end of its name. A folder that matches stands for all it holds."""
    waiting = [(start, 0)]
    seen = set()
    while waiting:
        folder, depth = waiting.pop()
        if (visit := (root.real_path(folder), depth)) in seen:
            continue
        seen.add(visit)
        pattern = parts[depth] if depth < len(parts) else "**"
        entries = root.matching(folder, pattern)
        waiting += [(entry.path, depth + (pattern != "**")) for entry in reversed(entries) if entry.is_folder]
        if depth >= len(parts) - 1:
            yield from ((entry, not pattern.endswith("*")) for entry in entries if not entry.is_folder)
        elif pattern == "**":
            waiting.append((folder, depth + 1))


def _within(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _matches(name: str, pattern: str) -> bool:
    """Writers keep their markers and unfinished files under names that start with a dot or an underscore."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    is_passed_over = (is_hidden and name[0] != pattern[0]) or name.endswith("_$folder$")
    return name == pattern or (fnmatchcase(name, pattern) and not is_passed_over)


def _opening(root: Root, path: str) -> bytes:
    with reaching(path), root.open(path) as stream:
        return stream.read(len(MAGIC))


def _refuse_tables_with_logs(root: Root, paths: Iterable[str]) -> None:
    """Such a table keeps files of rows that were changed, deleted or never committed, and only its log tells which."""
    for above in dict.fromkeys(above for path in paths for above in PurePosixPath(path).parents):
        folder = "/".join(above.parts)
        kinds = []
        # A folder that is closed, or that leads out of the root, must not spoil the files beside it.
        with suppress(Invalid):
            kinds += [kind for log, kind in LOGS.items() if root.matching(folder, log)]
            for entry in root.matching(folder, "metadata"):
                kinds += ["an Iceberg table"] * bool(entry.is_folder and root.matching(entry.path, "*.metadata.json*"))
        if kinds:
            detail = (
                f"{shown(folder)} is {kinds[0]}, whose files include rows that were changed, deleted or never "
                "committed."
            )
            way_out = "Name that folder, and use where." if "Delta" in kinds[0] else "Export it as plain Parquet."
            raise Invalid("versioned_table", f"{detail} {way_out}", "source")


@contextmanager
def reaching(path: str) -> Iterator[None]:
    """The libraries' own messages hold addresses and the names of keys, so none is passed on."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        why = "is not there" if isinstance(error, FileNotFoundError) else "may not be read"
        raise Invalid("unreadable_source", f"{shown(path)} {why}.", "source") from None
    except Exception as error:
        if isinstance(error, pa.ArrowException | UnicodeError) or (type(error) is OSError and error.errno is None):
            detail = f"{shown(path)} is not a Parquet file, or is damaged or cut short. Repair or remove it."
            raise Invalid("invalid_file", detail, "source") from None
        detail = f"The store failed while {shown(path)} was read ({type(error).__name__}). Try again."
        raise Unavailable("store_unavailable", detail, "source") from None


def shown(path: str) -> str:
    """A file as a message names it. The end of a long path says the most."""
    if not path:
        return "The data root"
    return repr(path if len(path) <= SHOWN_LENGTH else "..." + path[-SHOWN_LENGTH:])


def _outside(detail: str) -> Invalid:
    return Invalid("outside_root", detail, "source")


def changed(title: str = "A file") -> Invalid:
    return Invalid("source_changed", f"{title} changed while it was read. Try again once it is written.", "source")


def no_row_left() -> Invalid:
    return NoRowLeft("empty", "where leaves no row of source.", "where")
