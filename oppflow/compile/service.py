"""Answering a call of the compiler: each kernel is restored, or else compiled and stored."""

import contextlib
import os
import random
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from oppflow.compile.call import CompilerCall, command_for, read_call
from oppflow.compile.cluster import CompileCluster
from oppflow.compile.key import KernelKeys
from oppflow.compile.model import KernelJob, KernelKey, KernelOutcome, StoreSettings
from oppflow.compile.results import error_line, missing_file
from oppflow.compile.store import KernelStore
from oppflow.compile.toolkit import find_program
from oppflow.compile.wrapper import WrapperCall
from oppflow.core.findings import InputError

_KILLED = range(129, 129 + signal.NSIG)
"""The statuses by which a shell reports a signal."""


class CompileService:
    """Each call is answered in a thread of its own."""

    def __init__(
        self,
        settings: StoreSettings,
        *,
        logs: str,
        scratch: str,
        cluster: CompileCluster | None,
        report: Callable[[KernelOutcome], None],
    ) -> None:
        self._keys, self._store, self._verify = KernelKeys(), KernelStore(settings), settings.verify
        self._logs, self._scratch, self._cluster, self._report = logs, scratch, cluster, report
        self.problems: list[str] = []

    def answer(self, wrapper: WrapperCall) -> int:
        """The wrapper's exit status. After a failure it is the compiler's, even if that is 0."""
        compiler = find_program(wrapper.name, wrapper.environ, wrapper.cwd)
        if compiler is None:
            return wrapper.run([wrapper.name, *wrapper.arguments])
        call = read_call(compiler, wrapper.arguments, wrapper.cwd, wrapper.environ)
        if call is None:
            if any(argument.startswith("--input_param") for argument in wrapper.arguments):
                self.problems.append(
                    f"a call of {wrapper.name} was not understood, and ran without the cache: "
                    + " ".join(wrapper.arguments)
                )
            return wrapper.run([compiler, *wrapper.arguments])
        os.makedirs(call.output, exist_ok=True)
        return max(self._provide(wrapper, call, job) for job in call.jobs)

    def close(self) -> None:
        self._store.trim()
        if self._store.problem:
            self.problems.append(self._store.problem)

    def _provide(self, wrapper: WrapperCall, call: CompilerCall, job: KernelJob) -> int:
        outcome = partial(KernelOutcome, job.op, job.name, job.chip)
        key, is_stored = None, False
        try:
            key = self._keys.of(job)
            if random.random() < self._verify:
                with tempfile.TemporaryDirectory(dir=self._scratch) as unused:
                    is_stored = self._store.restore(key, unused) is not None
            elif (saved := self._store.restore(key, call.output)) is not None:
                self._report(outcome("hit", saved))
                return 0
            why = "chosen for verifying" if is_stored else self._store.why_missed(key)
        except (OSError, InputError) as error:
            why = f"it could not be looked up: {error}"

        log = self._new_log(job)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            made = f"{scratch}/output"
            status, seconds = self._compile(wrapper, call, job, scratch, made, log)
            output = Path(log).read_bytes()
            if fault := _fault(job, made, status):
                self._report(outcome("failed", seconds, why, error_line(output) or fault, log))
                wrapper.print(output)
                return status
            if key is None or not is_stored:
                result = outcome("miss", seconds, why, log=log)
            elif differences := self._store.differences(key, made):
                result = outcome("mismatch", seconds, ", ".join(differences), log=log)
            else:
                result = outcome("hit", 0.0, log=log, verified=True)
            if key is not None and not result.verified:
                self._keep(job, key, made, seconds)
            # Not `copytree`, which would give the build's folder our own folder's permissions.
            for path in filter(Path.is_file, Path(made).rglob("*")):
                target = call.output / path.relative_to(made)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
        self._report(result)
        wrapper.print(output)
        return 0

    def _compile(
        self,
        wrapper: WrapperCall,
        call: CompilerCall,
        job: KernelJob,
        scratch: str,
        output: str,
        log: str,
    ) -> tuple[int, float]:
        # The compiler locks a folder named after the kernel, and SoCs share kernel names.
        debug_dir = os.path.join(call.debug_dir or self._scratch, os.path.basename(scratch))
        os.makedirs(debug_dir, exist_ok=True)
        os.mkdir(output)
        command = command_for(job, scratch, output, debug_dir)
        if self._cluster:
            return self._cluster.run(
                command, job.cwd, job.environ, log, scratch, wrapper.is_waiting
            )
        start = time.monotonic()
        return wrapper.run(command, log), time.monotonic() - start

    def _keep(self, job: KernelJob, key: KernelKey, folder: str, seconds: float) -> None:
        # A file that was edited during the compile may or may not be in the kernel.
        with contextlib.suppress(OSError, InputError):
            if self._keys.of(job) == key:
                self._store.add(key, folder, seconds)

    def _new_log(self, job: KernelJob) -> str:
        """Named after the kernel, with a number if it was compiled before."""
        os.makedirs(self._logs, exist_ok=True)
        path, number = f"{self._logs}/{job.name}.log", 1
        while True:
            with contextlib.suppress(FileExistsError), open(path, "x"):
                return path
            number += 1
            path = f"{self._logs}/{job.name}.{number}.log"


def _fault(job: KernelJob, folder: str, status: int) -> str:
    # A compiler that was killed may have written one kernel of a pair.
    if status in _KILLED:
        return f"the compiler was ended by signal {status - 128}"
    missing = missing_file(folder, job.name)
    return f"the compiler left no complete {missing}" if missing else ""
