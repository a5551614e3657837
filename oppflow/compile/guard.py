"""Runs a command, and ends all its processes when the command or oppflow ends.

This is a script for `python -I -S`, so it imports only the standard library:

    guard.py PARENT_ID [FOLDER ...] -- COMMAND ...

SIGTERM ends the command. So does the parent's death, after which the folders are removed.
"""

import contextlib
import ctypes
import glob
import os
import shutil
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2
"""Between SIGTERM and SIGKILL. It lets make delete its half-written targets."""


def main(parent: int, folders: list[str], command: list[str]) -> int:
    # Orphans now become our children. `timeout` and `setsid` would escape from a process group.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    awaited = {signal.SIGCHLD, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    defaults = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=defaults)
    except OSError as error:
        print(f"oppflow: {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    ended: dict[int, int] = {}
    while child not in ended and os.getppid() == parent:
        received = signal.sigtimedwait(awaited, _POLL_SECONDS)
        if received and received.si_signo == signal.SIGTERM:
            break
        _reap(ended)
    _end_descendants(ended)
    if os.getppid() != parent:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
    status = os.waitstatus_to_exitcode(ended[child])
    return 128 - status if status < 0 else status


def _reap(ended: dict[int, int]) -> bool:
    """Notes the status of each child that has ended, and says whether any is left."""
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = found[1]
    except ChildProcessError:
        return False
    return True


def _end_descendants(ended: dict[int, int]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    warned: set[int] = set()
    while _reap(ended):
        is_late = time.monotonic() > deadline
        for process in _descendants():
            if is_late or process not in warned:
                warned.add(process)
                with contextlib.suppress(OSError):
                    os.kill(process, signal.SIGKILL if is_late else signal.SIGTERM)
        time.sleep(0.02)


def _descendants() -> list[int]:
    """Parents come first, so that a parent cannot start its next job when its child is killed."""
    children: dict[int, list[int]] = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.split("/")[2]))
    found = [os.getpid()]
    for process in found:
        found.extend(children.get(process, ()))
    return found[1:]


if __name__ == "__main__":
    divider = sys.argv.index("--")
    sys.exit(main(int(sys.argv[1]), sys.argv[2:divider], sys.argv[divider + 1 :]))
