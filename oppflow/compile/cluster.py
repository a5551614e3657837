"""Running the compiler on a Dask worker that shares our file system."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from oppflow.compile.process import guarded
from oppflow.work.pool import CLUSTER_SECONDS, connect_cluster

_POLL_SECONDS = 0.2


class CompileCluster:
    def __init__(self, address: str) -> None:
        self._client: Any = connect_cluster(address)

    def run(
        self,
        command: list[str],
        cwd: str,
        environ: dict[str, str],
        log: str,
        scratch: str,
        is_wanted: Callable[[], bool],
    ) -> tuple[int, float]:
        """The exit status and the seconds taken. Raises `EOFError` once it is no longer wanted.

        Dask cannot interrupt a task. So the worker stops when `scratch` is removed, which also
        happens if this process is killed.
        """
        # MAKEFLAGS names make's job slots, which are file descriptors of this machine.
        environ = {name: value for name, value in environ.items() if name != "MAKEFLAGS"}
        # The key's name lets Dask schedule these as one kind of task.
        key = f"compile-{os.urandom(16).hex()}"
        try:
            future = self._client.submit(_compile, command, cwd, environ, log, scratch, key=key)
            checked = time.monotonic()
            while is_wanted():
                with contextlib.suppress(TimeoutError):
                    result: tuple[int, float] = future.result(_POLL_SECONDS)
                    return result
                if time.monotonic() - checked > CLUSTER_SECONDS:
                    checked = time.monotonic()
                    if not self._client.nthreads():
                        raise ConnectionError("it has no workers left")
        except (Exception, CancelledError) as error:
            with open(log, "a") as file:
                print(f"error: the Dask cluster could not run the compiler: {error}", file=file)
            return 1, 0.0
        raise EOFError

    def close(self) -> None:
        self._client.close()


def _compile(
    command: list[str], cwd: str, environ: dict[str, str], log: str, scratch: str
) -> tuple[int, float]:
    lease = f"{scratch}/input.json"
    if not os.path.exists(lease):
        raise FileNotFoundError(f"a worker does not see {scratch}; it needs a shared file system")
    start = time.monotonic()
    with (
        open(log, "ab") as output,
        guarded(command, cwd=cwd, environ=environ, output=output) as run,
    ):
        while os.path.exists(lease):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return run.wait(_POLL_SECONDS), time.monotonic() - start
    shutil.rmtree(scratch, ignore_errors=True)
    return run.returncode, 0.0
