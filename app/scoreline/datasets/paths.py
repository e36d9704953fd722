"""Finds the files that a `source` names, and never leaves the root. No message says where the root is."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

import fsspec
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from scoreline.core import work
from scoreline.core.caching import cached_property
from scoreline.core.errors import Invalid, Refusal, Unavailable, quote
from scoreline.core.limits import FILES

PARQUET_NAME = re.compile(r"[^.]*|.*\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|br|lz4))?", re.IGNORECASE | re.DOTALL)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
SHOWN_LENGTH = 200


class DirEntry(NamedTuple):
    path: str
    """From the root."""

    is_folder: bool


class Root:
    def __init__(self, address: str) -> None:
        self.address = address

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reaches the store by itself, with its own credentials."""
        return type(self), (self.address,)

    @cached_property
    def _store(self) -> tuple[Any, str]:
        """The file system, or None for the local one, and the root's path in it."""
        if "://" not in self.address:
            return None, os.path.realpath(self.address)
        try:
            store, base = fsspec.url_to_fs(self.address, use_listings_cache=False)
        except (ImportError, ValueError):
            detail = "The server has no fsspec package for the kind of address that its data root is."
            raise Invalid(
                "source_unavailable", f"{detail} Its operator installs one, such as gcsfs.", "source"
            ) from None
        return (None, os.path.realpath(base)) if isinstance(store, LocalFileSystem) else (store, base.rstrip("/"))

    def locate(self, path: str) -> str:
        """Where a path really leads, which must be inside the root."""
        store, base = self._store
        if store is not None:
            return f"{base}/{path}".rstrip("/")
        real = os.path.realpath(os.path.join(base, path))
        if os.path.commonpath([real, base]) != base:
            raise _outside(f"{shown(path)} is a link that leads out of the data root.")
        return real

    def entries(self, folder: str) -> list[DirEntry]:
        work.checkpoint()
        store, place = self._store[0], self.locate(folder)
        with self.reaching(folder):
            if store is None:
                with os.scandir(place) as listing:
                    # Links come last: one such as `current` must not hide the columns in the name `day=3`.
                    ordered = sorted(listing, key=lambda each: (each.is_symlink(), each.name))
                found = [(each.name, os.path.isdir(each) if each.is_symlink() else each.is_dir()) for each in ordered]
            else:
                listed = [each for each in store.ls(place, detail=True) if each["name"].rstrip("/") != place]
                if any(each.get("islink") or each["type"] == "link" for each in listed):
                    raise _outside(f"{shown(folder)} holds a link, and links are followed only in a local data root.")
                found = [(each["name"].rstrip("/").rpartition("/")[2], each["type"] == "directory") for each in listed]
                found.sort()
        named = (each for each in found if each[0] not in ("", ".", ".."))
        return [DirEntry(f"{folder}/{name}".lstrip("/"), is_folder) for name, is_folder in named]

    def open(self, path: str) -> Any:
        store, place = self._store[0], self.locate(path)
        if store is not None:
            return store.open(place, "rb", cache_type="none")
        # Opening a pipe would wait for ever.
        if not os.path.isfile(place):
            raise FileNotFoundError
        return pa.OSFile(os.fsencode(place))

    @contextmanager
    def reaching(self, path: str) -> Iterator[None]:
        """The libraries' own messages hold addresses and the names of keys, so none is passed on."""
        try:
            yield
        except (Refusal, MemoryError):
            raise
        except (FileNotFoundError, PermissionError) as error:
            why = "is not there" if isinstance(error, FileNotFoundError) else "is closed to the server"
            raise Invalid("unreadable_source", f"{shown(path)} {why}.", "source") from None
        except Exception as error:
            is_damage = isinstance(error, pa.ArrowException | UnicodeError) or (
                type(error) is OSError and error.errno is None
            )
            if is_damage:
                detail = f"{shown(path)} is not a Parquet file, or is damaged or cut short. Repair or remove it."
                raise Invalid("invalid_file", detail, "source") from None
            detail = f"The store failed while {shown(path)} was read ({type(error).__name__}). Try again."
            raise Unavailable("store_unavailable", detail, "source") from None


def shown(path: str) -> str:
    """A file as a message names it. The end of a long path says the most."""
    if not path:
        return "The data root"
    return repr(path if len(path) <= SHOWN_LENGTH else "..." + path[-SHOWN_LENGTH:])


def find_files(root: Root, source: str) -> tuple[list[str], list[str]]:
    """The Parquet files in order, each once however it is linked, and the other files that lay among them."""
    parts = [part for part in source.split("/") if part not in ("", ".")]
    if source.startswith("/") or ".." in parts or re.search(r"://|::|[\\\0]|^[A-Za-z]:/", source):
        raise _outside("source is a path from the data root: it cannot be absolute, hold '..' or be an address.")
    files, others = dict[str, str](), list[str]()
    for path, is_named in _walk(root, parts):
        if is_named or PARQUET_NAME.fullmatch(path.rpartition("/")[2]):
            files.setdefault(root.locate(path), path)
            FILES.check(len(files), "source")
        else:
            others.append(path)
    if not files:
        detail = f"No Parquet file under the data root matches {quote(source)}. source is a file, a folder or a glob."
        raise Invalid("source_not_found", detail, "source")
    return sorted(files.values()), others


def _walk(root: Root, parts: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each file, and whether the pattern spells the end of its name. A folder that matches stands for all it holds."""
    waiting, seen = [("", 0)], set[tuple[str, int]]()
    while waiting:
        folder, depth = waiting.pop()
        if (visit := (root.locate(folder), depth)) in seen:
            continue
        seen.add(visit)
        pattern = parts[depth] if depth < len(parts) else "**"
        is_last, further = depth >= len(parts) - 1, []
        entries = root.entries(folder)
        if depth >= len(parts) or parts[depth:] == ["**"]:
            _refuse_versioned(folder, entries)
        for path, is_folder in entries:
            if not _matches(path.rpartition("/")[2], pattern):
                continue
            if is_folder:
                further.append((path, depth if pattern == "**" else depth + 1))
            elif is_last:
                root.locate(path)
                yield path, not pattern.endswith("*")
        waiting += reversed(further)
        if pattern == "**" and not is_last:
            waiting.append((folder, depth + 1))


def _refuse_versioned(folder: str, entries: Sequence[DirEntry]) -> None:
    """Such a table keeps the files of rows that were since changed or deleted, and only its log tells which."""
    for path, _ in entries:
        if kind := TABLE_LOGS.get(path.rpartition("/")[2]):
            detail = (
                f"{shown(folder)} is a {kind} table, whose files include rows that were since changed or deleted. "
                "Export it as plain Parquet or, if rows were only ever added, name its files with a glob."
            )
            raise Invalid("versioned_table", detail, "source")


def _matches(name: str, pattern: str) -> bool:
    """Writers keep their markers and unfinished files under names that start with a dot or an underscore."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return name == pattern or (fnmatchcase(name, pattern) and (not is_hidden or name[0] == pattern[0]))


def hive_values(path: str) -> dict[str, str | None]:
    """What folders named as in `region=north` say of every row in the file."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value in ("", HIVE_NULL) else unquote(value) for key, is_pair, value in pairs if is_pair
    }


def _outside(detail: str) -> Invalid:
    return Invalid("outside_root", detail, "source")
