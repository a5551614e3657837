"""The cache folder: values that may vanish or be damaged at any time, at no cost but time."""

import contextlib
import os
import sys
from functools import cache
from typing import Any, TypeVar

import msgspec
from xxhash import xxh3_128

import oppflow
from oppflow.core.files import write_atomically

Value = TypeVar("Value")

_SEAL_BYTES = 16


class Cache:
    """Each file is MessagePack behind a seal: a hash of its content, its key and oppflow's code.

    That one comparison rejects a truncated file, a foreign one, and one from another release.
    Without a folder nothing is kept; with `force` nothing is reused.
    """

    def __init__(self, folder: str | None, force: bool = False) -> None:
        self._folder = folder
        self._force = force

    def load(self, name: str, kind: type[Value], key: Any = None) -> Value | None:
        path = f"{self._folder}/{name}.msgpack"
        if self._folder is None or self._force or not os.path.isfile(path):
            return None
        try:
            with open(path, "rb") as file:
                seal, payload = file.read(_SEAL_BYTES), file.read()
        except OSError:
            return None
        return msgspec.msgpack.decode(payload, type=kind) if seal == _seal(payload, key) else None

    def store(self, name: str, value: Any, key: Any = None) -> None:
        if self._folder is not None:
            payload = msgspec.msgpack.encode(value)
            with contextlib.suppress(OSError):
                write_atomically(f"{self._folder}/{name}.msgpack", _seal(payload, key) + payload)


def _seal(payload: bytes, key: Any) -> bytes:
    seal = xxh3_128(code_digest())
    seal.update(msgspec.msgpack.encode(key))
    seal.update(payload)
    return seal.digest()


@cache
def code_digest() -> bytes:
    """Changes with any edit to the library, released or not."""
    code = xxh3_128(f"{sys.version_info[:2]} {msgspec.__version__}".encode())
    for folder, folders, names in os.walk(oppflow.__path__[0]):
        folders[:] = sorted(set(folders) - {"__pycache__", "flows", "tasks"})
        for name in sorted(names):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                code.update(name.encode() + file.readall())
    return code.digest()
