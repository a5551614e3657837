"""Putting a staged folder in the place of a published one, in one step."""

import contextlib
import errno
import os
import signal
import threading
from collections.abc import Iterator

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def swap(staged: str, live: str, aside: str) -> None:
    """Either may be absent. What was live ends up at `staged` or `aside`, for removal.

    Where the file system cannot exchange two folders, NFS for one, the old one is first moved to
    `aside`. If the process is killed in the moment after that, `restore` puts it back.
    """
    os.makedirs(os.path.dirname(live), exist_ok=True)
    if not os.path.lexists(staged):
        os.rename(live, staged)
    elif not (os.path.isdir(staged) and os.path.isdir(live)):
        os.replace(staged, live)
    elif not _exchange(staged, live):
        os.makedirs(os.path.dirname(aside), exist_ok=True)
        os.rename(live, aside)
        os.rename(staged, live)


def restore(live: str, aside: str) -> None:
    if os.path.isdir(aside) and not os.path.lexists(live):
        os.rename(aside, live)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pending: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: pending.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in pending:
            signal.raise_signal(received)


def _exchange(first: str, second: str) -> bool:
    import ctypes

    renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if renameat2 is None:
        return False
    if not renameat2(
        _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE
    ):
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code), second)
