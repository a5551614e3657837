"""A vendor's files, as readers see them."""

import os
from collections.abc import Collection
from functools import cached_property

from oppflow.core.defines import Defines
from oppflow.core.files import read_with_status
from oppflow.core.text import decode


class Tree:
    """The files under one root, by relative POSIX path.

    Readers reach the disk only through these methods. That is how the cache learns what each
    result depends on, including the files that were looked for and not found.
    """

    def __init__(self, root: str, paths: Collection[str], defines: Defines | None = None) -> None:
        self.root = root
        self.defines = defines or {}
        """The macros that the user gave. Every cached result depends on them."""
        self._paths = paths

    def read(self, path: str) -> bytes:
        """Raises `InputError` when the file cannot be read."""
        return self.read_with_status(path)[0]

    def start(self, path: str) -> bytes:
        """The first few bytes, of a file of any size. Raises `InputError` like `read`."""
        return self.read_with_status(path, start_only=True)[0]

    def read_with_status(
        self, path: str, *, start_only: bool = False
    ) -> tuple[bytes, os.stat_result]:
        """Only for the cache's own use: a file that is read this way is not recorded."""
        return read_with_status(f"{self.root}/{path}", path, start_only=start_only)

    def text(self, path: str) -> str:
        return decode(self.read(path), path)

    def named(self, name: str) -> tuple[str, ...]:
        """The paths of the files with this base name."""
        return self._by_name.get(name, ())

    def has(self, path: str) -> bool:
        return path in self._all

    @cached_property
    def _all(self) -> frozenset[str]:
        return frozenset(self._paths)

    @cached_property
    def _by_name(self) -> dict[str, tuple[str, ...]]:
        index: dict[str, list[str]] = {}
        for path in self._paths:
            index.setdefault(path.rpartition("/")[2], []).append(path)
        return {name: tuple(paths) for name, paths in index.items()}
