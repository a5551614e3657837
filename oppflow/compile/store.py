"""Compiled kernels by their keys, in a folder that builds, users and machines may share.

    v1/kernels/ab/<digest of the key>            a kernel's files and its compile time
    v1/last/ab/<digest of op, chip and name>     the parts of its latest key

Each file is a checksum and then MessagePack. It appears by one rename, so nobody needs a lock.
Its modification time is the time of its last use.
"""

import os
import re
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from oppflow.compile.model import UNKNOWN_SOURCE, KernelKey, StoreSettings
from oppflow.core.files import without_waiting, write_atomically
from oppflow.core.outputs import digest

FORMAT = "v1"

_CHECKSUM_BYTES = 16
_OWN_FILE = re.compile(r"(kernels|last)/[0-9a-f]{2}/[0-9a-f]{32}(?P<temporary>\.\w+\.tmp)?")
_ABANDONED_SECONDS = 24 * 3600
_TRIM_AFTER = 0.1
"""The share of `max_bytes` that a run may add before it trims."""
_MAX_REASONS = 3

Record = TypeVar("Record")


class StoredFile(Struct, frozen=True):
    data: bytes
    executable: bool


class StoredKernel(Struct, frozen=True):
    seconds: float
    files: dict[bytes, StoredFile]
    """By path below the output folder."""


class KernelStore:
    """No fault of the store fails a build: what cannot be read is a miss."""

    def __init__(self, settings: StoreSettings) -> None:
        self._root = Path(settings.folder).absolute()
        self._max_bytes = settings.max_bytes
        self._added_bytes = 0
        self.problem = ""
        """Why a kernel could not be stored, for the run to report."""

    def restore(self, key: KernelKey, into: str) -> float | None:
        """Write the kernel's files, and give the seconds that it once took to compile."""
        path = self._kernel_path(key)
        kernel = _read(path, StoredKernel)
        if not kernel or not kernel.files or not _unpack(kernel, into):
            return None
        with suppress(OSError):
            os.utime(path)
        with suppress(OSError):
            self._remember(key)
        return kernel.seconds

    def add(self, key: KernelKey, folder: str, seconds: float) -> None:
        """Store all that is in `folder`, in place of any earlier kernel with this key."""
        try:
            if UNKNOWN_SOURCE not in key.parts:
                self._write(self._kernel_path(key), StoredKernel(seconds, _files_in(folder)))
            self._remember(key)
        except OSError as error:
            self.problem = f"kernels cannot be stored in {self._root}: {error.strerror or error}"
        if self._added_bytes > self._max_bytes * _TRIM_AFTER:
            self.trim()

    def why_missed(self, key: KernelKey) -> str:
        """How the key differs from the last of this kernel. Ask before `add`."""
        if UNKNOWN_SOURCE in key.parts:
            return UNKNOWN_SOURCE
        last, parts = _read(self._last_path(key), dict[bytes, str]), _encoded(key)
        if last is None:
            return "not compiled before"
        changes = [
            (name, "changed") for name in parts if last.get(name, parts[name]) != parts[name]
        ]
        changes += [(name, "is new") for name in parts if name not in last]
        changes += [(name, "is no longer used") for name in last if name not in parts]
        reasons = [f"{name.decode(errors='replace')} {change}" for name, change in changes]
        if len(reasons) > _MAX_REASONS:
            reasons[_MAX_REASONS:] = [f"and {len(reasons) - _MAX_REASONS} more"]
        return ", ".join(reasons) or "its stored copy was removed or damaged"

    def differences(self, key: KernelKey, folder: str) -> list[str]:
        """The names of the files in which `folder` and the stored kernel differ."""
        if not (kernel := _read(self._kernel_path(key), StoredKernel)):
            return []
        stored, fresh = kernel.files, _files_in(folder)
        return sorted(os.fsdecode(n) for n in stored | fresh if stored.get(n) != fresh.get(n))

    def trim(self) -> None:
        """Delete the least recently used files until the rest fit in `max_bytes`."""
        self._added_bytes = 0
        room = self._max_bytes
        for used, size, path in sorted(self._own_files(), reverse=True):
            if path.suffix == ".tmp":
                is_kept = used > time.time() - _ABANDONED_SECONDS
            else:
                room -= size
                is_kept = room >= 0
            if not is_kept:
                with suppress(OSError):
                    path.unlink()

    def _own_files(self) -> Iterator[tuple[float, int, Path]]:
        top = self._root / FORMAT
        for folder, _, names in os.walk(top):
            for path in (Path(folder, name) for name in names):
                if _OWN_FILE.fullmatch(str(path.relative_to(top))):
                    with suppress(OSError):
                        status = path.lstat()
                        yield status.st_mtime, status.st_size, path

    def _kernel_path(self, key: KernelKey) -> Path:
        return self._path("kernels", sorted(_encoded(key).items()))

    def _last_path(self, key: KernelKey) -> Path:
        return self._path("last", list(map(os.fsencode, (key.op, key.chip, key.name))))

    def _path(self, area: str, identity: object) -> Path:
        name = digest(msgspec.msgpack.encode(identity)).hex()
        return self._root / FORMAT / area / name[:2] / name

    def _remember(self, key: KernelKey) -> None:
        path, parts = self._last_path(key), _encoded(key)
        if _read(path, dict[bytes, str]) == parts:
            with suppress(OSError):
                os.utime(path)
        else:
            self._write(path, parts)

    def _write(self, path: Path, record: object) -> None:
        """New files and folders get the permissions of the store's folder, whatever the umask."""
        self._root.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(self._root.stat().st_mode)
        for folder in reversed(path.parents[:3]):
            with suppress(FileExistsError):
                folder.mkdir()
                folder.chmod(mode)
        data = msgspec.msgpack.encode(record)
        descriptor, temporary = tempfile.mkstemp(".tmp", f"{path.name}.", path.parent)
        try:
            with open(descriptor, "wb") as file:
                os.fchmod(descriptor, mode & 0o666)
                file.write(_checksum(path, data) + data)
            os.replace(temporary, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise
        self._added_bytes += len(data)


def _encoded(key: KernelKey) -> dict[bytes, str]:
    """A file's name need not be UTF-8."""
    return {os.fsencode(name): content for name, content in key.parts.items()}


def _checksum(path: Path, data: bytes) -> bytes:
    """It covers the name too, so that a valid file under the wrong name counts as damaged."""
    return digest(path.name.encode() + data)


def _read(path: Path, kind: type[Record]) -> Record | None:
    with suppress(OSError, msgspec.DecodeError), open(path, "rb", opener=without_waiting) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
            if checksum == _checksum(path, data):
                return msgspec.msgpack.decode(data, type=kind)
    return None


def _files_in(folder: str) -> dict[bytes, StoredFile]:
    return {
        bytes(path.relative_to(folder)): StoredFile(path.read_bytes(), os.access(path, os.X_OK))
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file()
    }


def _unpack(kernel: StoredKernel, into: str) -> bool:
    """Writes all files or none. JSON files come last, as builds take them to mean success."""
    written = []
    try:
        top = Path(os.path.realpath(into))
        for name in sorted(kernel.files, key=lambda name: name.endswith(b".json")):
            path = top / os.fsdecode(name)
            if top not in Path(os.path.realpath(path)).parents:
                raise ValueError(f"{path} is outside the output folder")
            write_atomically(path, kernel.files[name].data)
            written.append(path)
            if kernel.files[name].executable:
                mode = path.stat().st_mode
                path.chmod(mode | (mode & 0o444) >> 2)
    except (OSError, ValueError):
        for path in written:
            with suppress(OSError):
                path.unlink()
        return False
    return True
