"""A vendor's build command, run for one SoC at a time with the kernel cache."""

import itertools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from oppflow.compile.model import KernelOutcome, StoreSettings
from oppflow.compile.run import run_wrapped
from oppflow.compile.toolkit import environment_after
from oppflow.core.files import StrPath
from oppflow.core.findings import Finding, Location, Severity, printable
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.core.wording import duration, ending
from oppflow.pipeline.config import CompileSettings
from oppflow.pipeline.output_folder import logs_folder
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.work.pool import Pool

COMMAND_FAILED = Rule(
    "compile-command-failed",
    Severity.ERROR,
    finds="A build command that ended with a status other than 0.",
    why="Whatever it staged may be incomplete.",
    fix="read the log; the kernels that were finished are cached",
    fatal=True,
)
TIME_LIMIT = Rule(
    "compile-time-limit",
    Severity.ERROR,
    finds="A build command that was ended, because it ran longer than the setting's `timeout`.",
    why="A build that hangs would hold up every later one.",
    fix="build again, since the kernels that were finished are cached, or raise `timeout`",
    fatal=True,
)

MAX_LOG_BYTES = 16 << 20
MAX_KERNEL_LOG_BYTES = 1 << 20

_MAX_LINE_BYTES = 300


class BuildCommand:
    """Making one runs the set-up script. That raises `InputError` if it gives no compiler."""

    def __init__(
        self, vendor: Vendor, settings: CompileSettings, plan: Plan, progress: Callable[[int], None]
    ) -> None:
        """`progress` is told how many kernels are done, over all SoCs."""
        self._root, self._settings, self._dask = vendor.root, settings, plan.dask
        self.problems: list[str] = []
        """What kept the cache from working."""
        self._logs = logs_folder(plan.out, vendor.name)
        self._store = StoreSettings(
            settings.cache or f"{plan.out}/cache/{vendor.name}/kernels",
            round(settings.cache_gib * (1 << 30)),
            settings.verify,
        )
        self._environ = environment_after(settings.setup, vendor.root) | {
            "OPPFLOW_VENDOR": vendor.name,
            "OPPFLOW_JOBS": str(Pool(plan.jobs).size),
        }
        done = itertools.count(1)
        self._on_kernel: Callable[[KernelOutcome], None] = lambda _: progress(next(done))
        if not plan.selection.socs:
            shutil.rmtree(self._logs, ignore_errors=True)

    def run(self, soc: Soc) -> tuple[list[KernelOutcome], Finding | None]:
        """The kernels by name, and the command's failure. Logs' paths start at the root."""
        logs, log = f"{self._logs}/{soc}", self._log(soc)
        shutil.rmtree(logs, ignore_errors=True)
        os.makedirs(logs)
        try:
            with open(log, "ab") as output:
                ran = run_wrapped(
                    ["/bin/sh", "-c", self._settings.command],
                    cwd=self._root,
                    environ=self._environ | {"OPPFLOW_SOC": soc},
                    store=self._store,
                    logs=f"{logs}/kernels",
                    output=output,
                    timeout=self._settings.timeout,
                    on_kernel=self._on_kernel,
                    dask=self._dask,
                )
        finally:
            last_line = _shorten(log, MAX_LOG_BYTES)
            for path in Path(logs).glob("kernels/*.log"):
                _shorten(path, MAX_KERNEL_LOG_BYTES)
        self.problems += ran.problems
        # A build may try a kernel again. Its last try counts, unless that only found it cached.
        by_name: dict[str, KernelOutcome] = {}
        for kernel in ran.outcomes:
            earlier = by_name.get(kernel.name, kernel)
            if kernel.status != "hit" or earlier.status in ("hit", "failed"):
                by_name[kernel.name] = replace(kernel, log=kernel.log and self._shown(kernel.log))
        kernels = [by_name[name] for name in sorted(by_name)]
        return kernels, self._failure(soc, ran.status, last_line)

    def output(self, soc: Soc) -> Location:
        """The log of all that the command printed."""
        return Location(self._shown(self._log(soc)))

    def _failure(self, soc: Soc, status: int | None, last_line: str) -> Finding | None:
        if status == 0:
            return None
        if status is None:
            rule, what = TIME_LIMIT, f"was ended after {duration(self._settings.timeout)}"
        else:
            rule, what = COMMAND_FAILED, f"failed with {ending(status)}"
        message = f"the build command {what}"
        if last_line:
            message += f"; its last line: {last_line}"
        return rule.at(Location("."), message, soc=soc, see=self.output(soc))

    def _log(self, soc: Soc) -> str:
        return f"{self._logs}/{soc}/build.log"

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._root)


def _shorten(log: StrPath, limit: int) -> str:
    """Keep the start and the end of a log that is past the limit. Returns its last line."""
    half = limit // 2
    with open(log, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - half, 0))
        end = file.read()
        if size > limit:
            file.seek(half)
            file.write(b"\n[%d bytes were left out here]\n%b" % (size - limit, end))
            file.truncate()
    line = end.rstrip().rpartition(b"\n")[2][:_MAX_LINE_BYTES]
    return printable(line.decode(errors="replace").strip())
