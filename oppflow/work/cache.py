"""The cache folder: a value that is lost or damaged is simply worked out again."""

import contextlib
import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

import msgspec
from xxhash import xxh3_64_intdigest, xxh3_128

from oppflow.core.files import write_atomically

Value = TypeVar("Value")

_CHECKSUM_BYTES = 16
_SHARDS = 32


class Cache:
    """Each file is MessagePack after a checksum of its content, its key and oppflow's code.

    That one comparison rejects a truncated file, a foreign one, and one from another release.
    Without a folder nothing is kept; with `force` nothing is reused.
    """

    def __init__(self, folder: str | None, force: bool = False) -> None:
        self.folder = folder
        self._force = force

    def load(self, name: str, kind: type[Value], key: Any = None) -> Value | None:
        path = f"{self.folder}/{name}.msgpack"
        if self.folder is None or self._force or not os.path.isfile(path):
            return None
        try:
            with open(path, "rb", buffering=0) as file:
                checksum, payload = file.read(_CHECKSUM_BYTES), file.readall()
        except OSError:
            return None
        return (
            msgspec.msgpack.decode(payload, type=kind)
            if checksum == _checksum(payload, key)
            else None
        )

    def store(self, name: str, value: Any, key: Any = None) -> None:
        if self.folder is not None:
            data = bytearray(_CHECKSUM_BYTES)
            msgspec.msgpack.Encoder().encode_into(value, data, _CHECKSUM_BYTES)
            data[:_CHECKSUM_BYTES] = _checksum(memoryview(data)[_CHECKSUM_BYTES:], key)
            with contextlib.suppress(OSError):
                write_atomically(f"{self.folder}/{name}.msgpack", data)

    def load_table(self, name: str, kind: type[dict[str, Value]]) -> dict[str, Value]:
        """A table is spread over several files, so that one change rewrites little of it."""
        table: dict[str, Value] = {}
        for shard in range(_SHARDS):
            table |= self.load(f"{name}.{shard}", kind) or {}
        return table

    def store_table(self, name: str, table: dict[str, Value], changed: Iterable[str]) -> None:
        shards: dict[int, dict[str, Value]] = {_shard_of(key): {} for key in changed}
        for key, value in table.items():
            if (shard := _shard_of(key)) in shards:
                shards[shard][key] = value
        for shard, part in shards.items():
            self.store(f"{name}.{shard}", part)


class HeldCache(Cache):
    """Also keeps its tables in memory, for several runs in one process."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache.folder)
        self._tables: dict[str, dict[str, Any]] = {}

    def detach(self) -> None:
        """Leave the folder as it is from now on."""
        self.folder = None

    def load_table(self, name: str, kind: type[dict[str, Value]]) -> dict[str, Value]:
        if name not in self._tables:
            self._tables[name] = super().load_table(name, kind)
        return self._tables[name]

    def store_table(self, name: str, table: dict[str, Value], changed: Iterable[str]) -> None:
        self._tables[name] = table
        super().store_table(name, table, changed)


def _shard_of(key: str) -> int:
    return xxh3_64_intdigest(key.encode()) % _SHARDS


def _checksum(payload: bytes | memoryview, key: Any) -> bytes:
    checksum = xxh3_128(code_digest())
    checksum.update(msgspec.msgpack.encode(key))
    checksum.update(payload)
    return checksum.digest()


@cache
def code_digest() -> bytes:
    """Changes with any edit to the library, released or not."""
    code = xxh3_128(f"{sys.version_info[:2]} {msgspec.__version__}".encode())
    for folder, folders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = sorted(set(folders) - {"__pycache__", "flows", "tasks"})
        for name in sorted(names):
            # A file that cannot be read, such as an editor's lock, cannot be run either.
            with contextlib.suppress(OSError), open(f"{folder}/{name}", "rb", buffering=0) as file:
                code.update(name.encode() + file.readall())
    return code.digest()
