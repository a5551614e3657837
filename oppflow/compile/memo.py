"""Reading a file once for as long as it does not change."""

import os
import stat
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from oppflow.core.files import is_settled, signature

Value = TypeVar("Value")


class FileMemo(Generic[Value]):
    """Safe for threads without a lock: at worst, two of them read the same file."""

    def __init__(self, read: Callable[[str], Value]) -> None:
        self._read = read
        self._known: dict[str, tuple[int, Value]] = {}

    def of(self, path: str) -> Value | None:
        """None if there is no such regular file, or if we may not read it."""
        now = time.time_ns()
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return None
            if (known := self._known.get(path)) and known[0] == signature(status):
                return known[1]
            value = self._read(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        if is_settled(status, now):
            self._known[path] = signature(status), value
        return value
