"""Running a vendor's steps: everything up to, but not including, writing its output."""

import copy
import importlib
import time
from collections.abc import Callable, Container
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, with_source_lines
from oppflow.core.policy import graded
from oppflow.core.selection import Selectable
from oppflow.core.work import Progress, silently
from oppflow.fixes.base import FixContext
from oppflow.pipeline.baseline import Accepted, with_baseline
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.pipeline.steps.discover import NO_INPUTS
from oppflow.pipeline.steps.state import Results, StepResult
from oppflow.reports.record import STEPS, StepRecord
from oppflow.vendors.kinds import Kind
from oppflow.work.cache import Cache
from oppflow.work.cached_work import CachedWork
from oppflow.work.file_state import Stamp, Stamps
from oppflow.work.pool import Pool
from oppflow.work.user_cache import user_cache

_MAX_REASONS = 20
_MAX_NAMES = 20


class Compiling(Struct, frozen=True):
    """What the compile step needs to know of a build. Without it, no command is ever run."""

    plan: Plan
    baseline: list[Accepted]


class Evaluation:
    def __init__(
        self,
        vendor: Vendor,
        stamps: Stamps,
        cache: Cache,
        pool: Pool,
        compiling: Compiling | None = None,
    ) -> None:
        self._compiling = compiling
        self.results = Results(vendor)
        self.is_repeatable = True
        self.stamps = stamps
        self._cache = cache
        self._pool = pool
        self._paths: list[str] = []
        self._findings: dict[str, list[Finding]] = {}
        self._dry_runs: dict[str, StepRecord] = {}
        """The steps that ran before the compile, without its kernels."""

    @property
    def steps(self) -> list[str]:
        """The steps that this vendor has. It is complete once "discover" has run."""
        vendor, inventory = self.results.vendor, self.results.discover.inventory
        optional = {
            "compile": self._compiling and vendor.config.compile,
            "registry": vendor.config.registry and not vendor.only,
            "launch": (vendor.config.launch and not vendor.only) or inventory.of(Kind.LAUNCH),
        }
        return [step for step in STEPS if optional.get(step, True)]

    def run(self, step: str, progress: Progress = silently) -> StepRecord:
        """Run one step. After a transient `OSError` it can be run again."""
        started = time.monotonic()
        defines = self.results.vendor.defines
        work = CachedWork(self._paths, self.stamps, self._cache, self._pool, progress, defines)
        run: Callable[..., StepResult]
        run = importlib.import_module(f"oppflow.pipeline.steps.{step}").run
        if step == "compile" and self._compiling:
            dry_run, errors = self._dry_run(self._compiling)
            run = partial(run, plan=self._compiling.plan, dry_run=dry_run, errors=errors)
        try:
            result = run(self.results, work)
        except InputError as error:
            work.findings.append(error.finding)
            work.is_repeatable = False
            result = replace(getattr(self.results, step), summary=error.finding.message)
        is_idle = not result.summary and not any(finding.fails for finding in work.findings)
        if not result.summary:
            result = replace(result, summary="nothing to do" if is_idle else "nothing passed")
        self.results = replace(self.results, **{step: result})
        self._paths = work.paths
        self._findings[step] = work.findings
        self.is_repeatable &= work.is_repeatable
        if not work.rebuilt and (record := self._dry_runs.get(step)):
            # The dry run filled the cache, so its record shows the work that was done.
            return replace(record, summary=result.summary, idle=is_idle)
        reasons = list(work.rebuilt.items())[:_MAX_REASONS]
        return StepRecord(
            step,
            seconds=round(time.monotonic() - started, 3),
            ran=sum(map(len, work.rebuilt.values())),
            reused=work.reused,
            summary=result.summary,
            rebuilt={reason: _first_names(names) for reason, names in reasons},
            idle=is_idle or (step == "compile" and not self.results.compile.record),
        )

    def run_all(self, steps: Container[str] = STEPS) -> None:
        self.run("discover")
        for step in self.steps[1:]:
            if step in steps:
                self.run(step)

    def of_draft(self, stamps: Stamps) -> "Evaluation":
        """Run all steps on a draft's files. No worker is used, because it would read the disk."""
        evaluation = Evaluation(self.results.vendor, stamps, self._cache, Pool(1))
        evaluation.run_all()
        return evaluation

    def findings(self) -> list[Finding]:
        """All of them, graded, with their source lines."""
        results, vendor = self.results, self.results.vendor
        found = [finding for findings in self._findings.values() for finding in findings]
        kinds = Kind.BINARY_CONFIG, Kind.KEY_INI, Kind.LAUNCH
        checked = any(map(results.discover.inventory.of, kinds))
        made = results.keys.kernels or any(result.contents.files for result in results.all)
        if not (checked or made or results.index.op_info or any(f.fails for f in found)):
            message = "no op-info file, op definition, kernel or tiling data was found here"
            found.append(NO_INPUTS.at(Location(vendor.only[0] if vendor.only else "."), message))
        found = graded(found, vendor.profile, vendor.rules)
        return with_source_lines(found, self.stamps.tree(()).text)

    def extra_work(self) -> CachedWork:
        """For work after the steps. It may cover only some files."""
        defines = self.results.vendor.defines
        work = CachedWork(self._paths, self.stamps, self._cache, self._pool, silently, defines)
        work.is_partial = True
        return work

    def fix_context(self) -> FixContext:
        tree = self.stamps.tree(self._paths, self.results.vendor.defines)
        return FixContext(tree, self.results.index)

    def documents(self, findings: list[Finding]) -> dict[str, bytes]:
        """Each step's file, with its share of `findings`."""
        from oppflow.pipeline.steps.documents import step_document

        found_by = {f.identity: step for step, found in self._findings.items() for f in found}
        return {
            step: step_document(
                step,
                self.results,
                [f for f in findings if found_by.get(f.identity, STEPS[0]) == step],
            )
            for step in self._findings
        }

    def selectable(self) -> list[Selectable]:
        """All that `--op` and `--soc` could select."""
        results = self.results
        found = [Selectable(i.name, i.soc, i.is_cpu) for i in results.index.op_info]
        found += [Selectable(kernel.op_type, kernel.soc) for kernel in results.convert.listed]
        found += [Selectable(kernel.op, kernel.soc) for kernel in results.keys.kernels]
        found += [Selectable(file.op, file.soc) for file in results.tiling.contents.files.values()]
        found += [Selectable.labelled(f.op, f.soc) for fs in self._findings.values() for f in fs]
        found += [Selectable(None, soc) for soc in results.compile.outcomes]
        return list(dict.fromkeys(found))

    def _dry_run(self, compiling: Compiling) -> tuple[Results, list[Finding]]:
        """Run the later steps without a compile, to learn of their errors before it starts."""
        vendor, trial = self.results.vendor, copy.copy(self)
        trial._findings = {s: found for s, found in self._findings.items() if s != "compile"}
        for step in self.steps[self.steps.index("compile") + 1 :]:
            # The build may be what makes the library.
            if step != "tiling" or not vendor.config.tiling_library:
                self._dry_runs[step] = trial.run(step)
        findings = with_baseline(trial.findings(), vendor.name, compiling.baseline)
        holds = compiling.plan.selection.holds
        return trial.results, [f for f in findings if f.fails and holds(None, f.soc)]


def cache_for(vendor: Vendor, *, use_cache: bool = True) -> Cache:
    """For commands without an output folder. Files outside any project get none."""
    return user_cache(vendor.root) if use_cache and not vendor.only else Cache(None)


def evaluate(vendor: Vendor, cache: Cache, pool: Pool, steps: Container[str] = STEPS) -> Evaluation:
    """Discovery, and those of the later steps that are among `steps`. Nothing is compiled."""
    stamps = Stamps(vendor.root, cache.load("stamps", dict[str, Stamp]))
    evaluation = Evaluation(vendor, stamps, cache, pool)
    evaluation.run_all(steps)
    if stamps.seen != stamps.earlier:
        cache.store("stamps", stamps.seen)
    return evaluation


def _first_names(names: list[str]) -> list[str]:
    more = len(names) - _MAX_NAMES
    return names if more <= 0 else [*names[:_MAX_NAMES], f"and {more:,} more"]
