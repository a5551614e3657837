"""Telling whether files have changed, mostly without reading them."""

import os
import stat
import time
from collections.abc import Collection
from operator import attrgetter

from xxhash import xxh3_128

from oppflow.core.defines import Defines
from oppflow.core.files import is_settled, signature
from oppflow.core.findings import InputError
from oppflow.core.outputs import digest
from oppflow.core.tree import Tree

Stamp = tuple[int, bytes, int]
"""A signature of the file's status, the digest of its content, and its permissions.

An equal signature means equal content. It covers the change time and the inode, because an edit
can leave the size and the modification time as they were.
"""

START = "//start"
"""A suffix for a file's path. The stamp then covers only the bytes that `Tree.start` gives."""

UNSETTLED = 0
MISSING: Stamp = (UNSETTLED, b"", 0)


def make_stamp(status: os.stat_result, content: bytes, now_ns: int) -> Stamp:
    """`now_ns` is a time from before the status was taken and the content was read."""
    settled = signature(status) if is_settled(status, now_ns) else UNSETTLED
    return settled, content, stat.S_IMODE(status.st_mode)


def stamp_start(tree: Tree, path: str) -> tuple[bytes, Stamp]:
    """A file's first bytes, and the stamp that stands for them."""
    now = time.time_ns()
    data, status = tree.read_with_status(path, start_only=True)
    return data, make_stamp(status, digest(data), now)


class Stamps:
    """The state of the files and folders under one root, each looked at once per run.

    A folder's path is "" or ends in "/"; its content is the names and types of its entries.
    """

    def __init__(self, root: str, earlier: dict[str, Stamp] | None = None) -> None:
        self.root = root
        self.earlier = earlier or {}
        self.seen: dict[str, Stamp] = {}
        self._looked: dict[str, Stamp] = {}

    def of(self, path: str) -> Stamp:
        stamp = self.seen.get(path)
        if stamp is None:
            stamp = self._looked.pop(path) if path in self._looked else self._look(path)
            self.seen[path] = stamp
        return stamp

    def tree(self, paths: Collection[str], defines: Defines | None = None) -> Tree:
        """Reads the files that these stamps stand for."""
        return Tree(self.root, paths, defines)

    def changed(self, path: str) -> bool:
        return self.of(path)[1:] != self.earlier.get(path, MISSING)[1:]

    def all_unchanged(self) -> bool:
        """Whether everything that the earlier run looked at is still as it was."""
        for path, earlier in self.earlier.items():
            stamp = self.of(path)
            if stamp is not earlier and stamp[1:] != earlier[1:]:
                return False
        return True

    def restart(self) -> None:
        """Keep in `seen` only what is asked for from now on."""
        self._looked, self.seen = self.seen, {}

    def renew(self, path: str) -> None:
        """Look again at a path that this run has changed."""
        self.seen[path] = self._look(path)

    def scan(self, folder: str) -> list[os.DirEntry[str]]:
        """A folder's sorted entries."""
        self.seen[folder] = MISSING
        now, status = time.time_ns(), os.stat(f"{self.root}/{folder}")
        with os.scandir(f"{self.root}/{folder}") as found:
            entries = sorted(found, key=attrgetter("name"))
        self.seen[folder] = make_stamp(status, digest(_describe(entries)), now)
        return entries

    def _look(self, path: str) -> Stamp:
        try:
            status = os.stat(f"{self.root}/{path.removesuffix(START)}")
            earlier = self.earlier.get(path, MISSING)
            if earlier[0] == signature(status):
                return earlier
            if path[-1:] in "/":
                self.scan(path)
                return self.seen[path]
            if path.endswith(START):
                return stamp_start(self.tree(()), path.removesuffix(START))[1]
            return _hash_file(f"{self.root}/{path}")
        except (OSError, InputError):
            return MISSING


def _describe(entries: list[os.DirEntry[str]]) -> bytes:
    def suffix(entry: os.DirEntry[str]) -> str:
        if entry.is_symlink():
            return "\0" + os.readlink(entry)
        return "/" if entry.is_dir() else "\0"

    names = [e.name if e.is_file(follow_symlinks=False) else e.name + suffix(e) for e in entries]
    return os.fsencode("\0\0".join(names))


def _hash_file(path: str) -> Stamp:
    """In pieces, because a package's libraries have no size limit."""
    now = time.time_ns()
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return MISSING
        content = xxh3_128()
        while piece := os.read(descriptor, 1 << 16):
            content.update(piece)
        return make_stamp(status, content.digest(), now)
    finally:
        os.close(descriptor)
