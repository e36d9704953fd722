"""The data root, which no path leaves. No message says where it is."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import fsspec
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from scoreline.core.caching import cached_property
from scoreline.core.errors import Invalid, Refusal, Unavailable

SHOWN_LENGTH = 200


class DirEntry(NamedTuple):
    path: str
    """From the root."""

    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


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
            raise outside(f"{shown(path)} is a link that leads out of the data root.")
        return real

    def real_path(self, path: str) -> str:
        """From the root, through no link."""
        return self.locate(path).removeprefix(self._store[1].rstrip("/")).removeprefix("/")

    def entries(self, folder: str) -> list[DirEntry]:
        store, place = self._store[0], self.locate(folder)
        with self.reaching(folder):
            if store is None:
                with os.scandir(place) as listing:
                    # Links come last: one such as `current` must not hide the columns in the name `day=3`.
                    ordered = sorted(listing, key=lambda each: (each.is_symlink(), each.name))
                found = {each.name: os.path.isdir(each) if each.is_symlink() else each.is_dir() for each in ordered}
            else:
                found = _objects(store, place, folder)
        named = (name for name in found if name.lstrip("/") not in ("", ".", ".."))
        return [DirEntry(f"{folder}/{name}" if folder else name, found[name]) for name in named]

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


def _objects(store: Any, place: str, folder: str) -> dict[str, bool]:
    """The names in a folder of a store, and whether each is a folder, which hides an empty object that marks it."""
    listed = store.ls(place, detail=True)
    if any(each.get("islink") or each["type"] == "link" for each in listed):
        raise outside(f"{shown(folder)} holds a link, and links are followed only in a local data root.")
    inner = [each for each in listed if each["name"].rstrip("/") != place]
    found = [(each["name"].rstrip("/").rpartition("/")[2], each["type"] == "directory") for each in inner]
    if any(each["type"] == "directory" and each["name"].rstrip("/") == place for each in listed):
        # A key such as runs//a.parquet lies in a folder with no name, which only a search of all keys enters.
        keys = (re.match(r"(/+[^/]+)(/?)", key.removeprefix(place + "/")) for key in store.find(place, prefix="/"))
        found += [(key[1], bool(key[2])) for key in keys if key]
    return dict(sorted(found))


def shown(path: str) -> str:
    """A file as a message names it. The end of a long path says the most."""
    if not path:
        return "The data root"
    return repr(path if len(path) <= SHOWN_LENGTH else "..." + path[-SHOWN_LENGTH:])


def outside(detail: str) -> Invalid:
    return Invalid("outside_root", detail, "source")
