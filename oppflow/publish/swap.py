"""Putting staged folders in the place of published ones, each in one step."""

import contextlib
import errno
import os
import signal
import threading
from collections.abc import Iterator
from glob import glob

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def swap(path: str, stage: str, out: str) -> None:
    """Exchange the path between the two folders; either may lack it. A second call undoes it."""
    staged, live, aside = f"{stage}/{path}", f"{out}/{path}", f"{stage}/aside/{path}"
    for place in (staged, live, aside):
        os.makedirs(os.path.dirname(place), exist_ok=True)
    if not os.path.lexists(staged):
        os.rename(live, staged)
    elif not os.path.lexists(live):
        os.rename(staged, live)
    elif not _exchange(staged, live):
        # Some file systems, such as NFS, cannot exchange.
        with contextlib.ExitStack() as undo:
            for source, target in ((live, aside), (staged, live), (aside, staged)):
                os.rename(source, target)
                undo.callback(os.rename, target, source)
            undo.pop_all()


def restore(stage: str, out: str) -> None:
    """Undo or finish a `swap` that stopped between its three renames."""
    for path in glob("*/*", root_dir=f"{stage}/aside"):
        vacant = stage if os.path.lexists(f"{out}/{path}") else out
        os.rename(f"{stage}/aside/{path}", f"{vacant}/{path}")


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
    places = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second)
    if renameat2(*places, _RENAME_EXCHANGE) == 0:
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code), second)
