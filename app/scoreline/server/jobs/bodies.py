"""Long bodies lie in files in memory, which a worker maps. So a body is written once, and never copied or piped."""

import mmap
import os
import sys
import tempfile
from contextlib import suppress
from typing import NamedTuple


class SharedBody(NamedTuple):
    """Where a worker finds a body."""

    path: str
    size: int

    def mapped(self) -> memoryview:
        with open(self.path, "rb") as file:
            if sys.platform == "win32":
                # Windows removes no file that is mapped, and a mapping can outlast its job.
                return memoryview(file.read(self.size))
            return memoryview(mmap.mmap(file.fileno(), self.size, access=mmap.ACCESS_READ))


class BodyFile:
    def __init__(self) -> None:
        if sys.platform == "linux":
            # Named shared memory lies in /dev/shm, which Docker limits to 64 MB.
            descriptor = os.memfd_create("body")
            self.path = f"/proc/{os.getpid()}/fd/{descriptor}"
        else:
            descriptor, self.path = tempfile.mkstemp(prefix="scoreline-")
        self.file = os.fdopen(descriptor, "wb")
        self.size = 0
        self.extent = 0
        """The longest body that it has held, which is the memory that it takes."""

    def write(self, piece: bytes) -> None:
        self.size += self.file.write(piece)
        self.extent = max(self.extent, self.size)

    def shared(self) -> SharedBody:
        self.file.flush()
        return SharedBody(self.path, self.size)

    def close(self) -> None:
        self.file.close()
        if sys.platform != "linux":
            with suppress(OSError):
                os.unlink(self.path)


class BodyFiles:
    """Hands out files, and keeps a few for the next bodies, because fresh pages cost more than the copy does."""

    def __init__(self, most_spare_bytes: int) -> None:
        # Elsewhere they have names in the temporary folder, where no body may outlast its request.
        self.most_spare_bytes = most_spare_bytes if sys.platform == "linux" else 0
        self.used: set[BodyFile] = set()
        self.spare: list[BodyFile] = []

    def take(self) -> BodyFile:
        try:
            body = self.spare.pop()
        except IndexError:
            body = BodyFile()
        body.size = body.file.seek(0)
        self.used.add(body)
        return body

    def give_back(self, body: BodyFile) -> None:
        self.used.remove(body)
        if sum(each.extent for each in [*self.spare, body]) < self.most_spare_bytes:
            self.spare.append(body)
        else:
            body.close()

    def drop_spare(self) -> None:
        """Any thread may call this."""
        with suppress(IndexError):
            while True:
                self.spare.pop().close()

    @property
    def held(self) -> int:
        return sum(each.extent for each in [*self.used, *self.spare])

    @property
    def sent(self) -> int:
        """The bytes of the bodies that are arriving, waiting or being scored."""
        return sum(each.size for each in [*self.used])
