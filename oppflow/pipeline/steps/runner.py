"""Running a vendor's steps: everything up to, but not including, writing its output."""

import importlib
import time
from collections.abc import Callable

from oppflow.core.findings import Finding, InputError, Location, with_source_lines
from oppflow.core.policy import graded
from oppflow.core.selection import Subject
from oppflow.core.socs import CPU
from oppflow.core.tree import Tree
from oppflow.pipeline.plan import Vendor
from oppflow.pipeline.steps.discover import NO_INPUTS
from oppflow.pipeline.steps.state import Known
from oppflow.reports.record import STEPS, StepRecord
from oppflow.vendors.kinds import Kind
from oppflow.work.cache import Cache
from oppflow.work.cached_work import CachedWork, Progress, silently
from oppflow.work.file_state import Stamps
from oppflow.work.pool import Pool
from oppflow.work.worker import MAX_SOURCE_LINE

_MAX_REASONS = 20
_MAX_NAMES = 20


class Evaluation:
    def __init__(self, vendor: Vendor, stamps: Stamps, cache: Cache, pool: Pool) -> None:
        self.known = Known(vendor, stamps)
        self.is_repeatable = True
        self._cache = cache
        self._pool = pool
        self._paths: list[str] = []
        self._findings: dict[str, list[Finding]] = {}

    @property
    def steps(self) -> list[str]:
        """The steps that this vendor has. It is complete once "discover" has run."""
        vendor, inventory = self.known.vendor, self.known.inventory
        optional = {
            "registry": vendor.config.registry and not vendor.only,
            "launch": (vendor.config.launch and not vendor.only) or inventory.of(Kind.LAUNCH),
        }
        return [step for step in STEPS if optional.get(step, True)]

    def run(self, step: str, progress: Progress = silently) -> StepRecord:
        """Run one step. After a transient `OSError` it can be run again."""
        started = time.monotonic()
        work = CachedWork(self._paths, self.known.stamps, self._cache, self._pool, progress)
        run: Callable[[Known, CachedWork], str]
        run = importlib.import_module(f"oppflow.pipeline.steps.{step}").run
        try:
            summary = run(self.known, work)
        except InputError as error:
            work.findings.append(error.finding)
            work.is_repeatable = False
            summary = error.finding.message
        if not summary:
            summary = "nothing passed" if any(f.fails for f in work.findings) else "nothing to do"
        self._paths = work.paths
        self._findings[step] = work.findings
        self.is_repeatable &= work.is_repeatable
        reasons = list(work.rebuilt.items())[:_MAX_REASONS]
        return StepRecord(
            step,
            seconds=round(time.monotonic() - started, 3),
            ran=sum(map(len, work.rebuilt.values())),
            reused=work.reused,
            summary=summary,
            rebuilt={reason: _first(names) for reason, names in reasons},
        )

    def findings(self) -> list[Finding]:
        """All of them, graded, with their source lines."""
        known, vendor = self.known, self.known.vendor
        found = [finding for findings in self._findings.values() for finding in findings]
        checked = any(map(known.inventory.of, (Kind.BINARY_CONFIG, Kind.KEY_INI, Kind.LAUNCH)))
        yielded = checked or known.entries or known.kernels or known.contents.files
        if not yielded and not any(finding.fails for finding in found):
            message = "no op-info file, op definition, kernel or tiling data was found here"
            found.append(NO_INPUTS.at(Location(vendor.only[0] if vendor.only else "."), message))
        found = graded(found, vendor.profile, vendor.rules)
        return with_source_lines(found, Tree(vendor.root, ()).text, MAX_SOURCE_LINE)

    def subjects(self) -> list[Subject]:
        """All that `--op` and `--soc` could select."""
        known = self.known
        found: list[Subject] = [(e.name, CPU if e.is_cpu else e.soc) for e in known.entries]
        found += [(entry.op_type, entry.soc) for entry in known.listed]
        found += [(file.op, file.soc) for file in known.kernels + known.headers]
        found += [(f.op, f.soc) for findings in self._findings.values() for f in findings]
        return list(dict.fromkeys(found))


def _first(names: list[str]) -> list[str]:
    more = len(names) - _MAX_NAMES
    return names if more <= 0 else [*names[:_MAX_NAMES], f"and {more:,} more"]
