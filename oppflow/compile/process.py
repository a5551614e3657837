"""Starting a command so that it cannot leave a process behind."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

_GUARD = os.path.join(os.path.dirname(__file__), "guard.py")


@contextlib.contextmanager
def guarded(
    command: Sequence[str],
    *,
    cwd: str,
    environ: Mapping[str, str],
    output: IO[bytes] | None,
    temporary: Sequence[str] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """The command and all that it started end with the block, or with this process.

    Without `output`, it has our standard streams and make's job slots. The `temporary` folders are
    removed if this process is killed.
    """
    process = subprocess.Popen(
        [sys.executable, "-IS", _GUARD, str(os.getpid()), *temporary, "--", *command],
        cwd=cwd,
        env=environ,
        stdin=output and subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        close_fds=output is not None,
        # A signal to our process group must not reach the guard, which has to clean up after it.
        start_new_session=True,
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()
