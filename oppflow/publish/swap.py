"""Putting staged folders in the place of published ones, each in one step."""

import contextlib
import errno
import os
import signal
import threading
from collections.abc import Iterable, Iterator

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def swap_in(paths: Iterable[str], stage: str, out: str) -> None:
    """Exchange each path between the two folders; either side may lack it. A failure undoes all."""
    with contextlib.ExitStack() as undo:
        for path in paths:
            places = f"{stage}/{path}", f"{out}/{path}", f"{stage}/aside/{path}"
            _swap(*places)
            undo.callback(_swap, *places)
        undo.pop_all()


def restore(paths: Iterable[str], stage: str, out: str) -> None:
    """Put back what a process left aside when it was killed in the middle of `_swap`."""
    for path in paths:
        if not os.path.lexists(f"{out}/{path}"):
            os.rename(f"{stage}/aside/{path}", f"{out}/{path}")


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


def _swap(staged: str, live: str, aside: str) -> None:
    for path in (staged, live, aside):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    if not os.path.lexists(staged):
        os.rename(live, staged)
    elif not os.path.lexists(live):
        os.rename(staged, live)
    elif not _exchange(staged, live):
        # NFS, for one, cannot exchange.
        os.rename(live, aside)
        os.rename(staged, live)
        os.rename(aside, staged)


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
