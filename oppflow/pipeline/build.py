"""A whole build. The Prefect flow and `--direct` both drive this one class."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from oppflow.core import __version__
from oppflow.core.findings import Severity, UsageError
from oppflow.core.selection import Selectable
from oppflow.core.work import Progress
from oppflow.pipeline import history, output_folder
from oppflow.pipeline.baseline import read_baseline
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.pipeline.tables import Tables
from oppflow.pipeline.vendor_build import BUILD_INTERRUPTED, Retry, Run, VendorBuild, never
from oppflow.publish.manifest import published_vendors
from oppflow.reports import changes
from oppflow.reports.groups import new_findings
from oppflow.reports.record import TREND_RUNS, RunRecord, Shadowed, TrendPoint, VendorRecord
from oppflow.reports.tables import Summaries
from oppflow.vendors.lookup import suppliers
from oppflow.work.pool import Pool

Say = Callable[[str], None]


class Build:
    """Get one from `opened`. Take each vendor through its steps, then `publish` and `finish`."""

    def __init__(self, plan: Plan, pool: Pool, tables: Tables) -> None:
        self.report_path = f"{plan.out}/{output_folder.REPORT}"
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._last = history.last_record(plan.out)
        self._before = {v.name: v for v in self._last.vendors} if self._last else {}
        self.plan = plan = _with_known_names(plan, self._before)
        run_id, baseline = history.run_id(self._started), read_baseline(plan.baseline)
        self._run = Run(run_id, plan, baseline, pool, tables)
        self.vendors = [VendorBuild(vendor, self._run) for vendor in plan.selected]
        self.summaries: dict[str, Summaries] = {}
        """By vendor, once the build is finished."""
        self._why_withheld = ""

    @classmethod
    @contextlib.contextmanager
    def opened(cls, plan: Plan, say: Say) -> Iterator["Build"]:
        """Locks the output folder. Leaving the block, in any way, ends the worker processes."""
        with (
            output_folder.claimed(plan, say),
            contextlib.closing(Pool(plan.jobs, plan.dask)) as pool,
            contextlib.closing(Tables(pool)) as tables,
        ):
            yield cls(plan, pool, tables)

    def publish(self, will_retry: Retry = never) -> None:
        """Raises `UsageError`, before anything is published, if a name selected nothing."""
        self._why_withheld = self._confirm_selection()
        for vendor in self.vendors:
            with vendor.guarded(will_retry):
                if self._why_withheld:
                    vendor.withhold(self._why_withheld)
                else:
                    vendor.publish()
            vendor.source.keep_package(vendor.record, self._run.id)
            vendor.record = vendor.source.described(vendor.record)

    def finish(self) -> RunRecord:
        """Write `config.ini`, the run record and the reports."""
        plan = self.plan
        built = {vendor.name: vendor.record for vendor in self.vendors}
        passed = all(record.status == "passed" for record in built.values())
        # After a failure, a vendor that seems gone may only be unreadable.
        retired = output_folder.retire_vendors(plan, self._run.pool, self._run.id) if passed else []
        if not self._why_withheld:
            output_folder.write_priority(plan.out, [vendor.name for vendor in plan.vendors])

        before, misnamed = self._before, self._misnamed_vendors()
        for name in misnamed:
            output_folder.remove_reports(plan.out, name)
        names = dict.fromkeys([vendor.name for vendor in plan.vendors] + list(before))
        vendors = [
            self._with_blame(changes.compared(built[name], before.get(name), plan.selection))
            if name in built
            else changes.skipped(before[name])
            for name in names
            if name in built or (name in before and name not in retired + misnamed)
        ]
        started = self._started.isoformat(timespec="seconds")
        record = RunRecord(
            id=self._run.id,
            started=started,
            seconds=round(time.monotonic() - self._clock, 2),
            oppflow_version=__version__,
            socs=list(plan.selection.socs),
            ops=list(plan.selection.ops),
            vendors=vendors,
            shadowed=_shadowed(vendors),
            trend=self._trend(vendors, started),
        )
        self.summaries = output_folder.write_reports(record, plan, self._run.tables)
        history.save_record(plan.out, record, plan.config.keep_runs)
        return record

    def _with_blame(self, now: VendorRecord) -> VendorRecord:
        is_worse = new_findings(now) or any(change.is_loss for change in now.changes)
        was_interrupted = any(finding.rule == BUILD_INTERRUPTED.name for finding in now.findings)
        if not (is_worse and now.revision and self.plan.config.blame_checks) or was_interrupted:
            return now
        from oppflow.pipeline.blame.inquiry import blamed

        vendor = next(vendor for vendor in self.plan.selected if vendor.name == now.name)
        return blamed(now, self._before[now.name], vendor, self.plan, self._run.pool)

    def _misnamed_vendors(self) -> list[str]:
        """Earlier vendors that published nothing, and whose root now has another name.

        A vendor's name comes from its files, so a root that is missing or empty gets another.
        """
        plan = self.plan
        real = {*published_vendors(plan.out), *(vendor.name for vendor in plan.vendors)}
        return [
            name
            for name, earlier in self._before.items()
            if name not in real
            and any(f"{vendor.root}/".startswith(f"{earlier.root}/") for vendor in plan.vendors)
        ]

    def _confirm_selection(self) -> str:
        """A name that selects nothing may belong to a vendor whose errors hide it.

        Then the run is not refused, so that its errors are reported. The reason for publishing
        nothing is returned instead.
        """
        selection, vendors = self.plan.selection, self.vendors
        if not selection:
            return ""
        # An op that has left the sources can still be named, to take it out of the package.
        known = (self._before[v.name] for v in vendors if v.name in self._before)
        earlier = [Selectable.labelled(op.name, op.soc) for record in known for op in record.ops]
        try:
            selection.confirm([*earlier, *(s for vendor in vendors for s in vendor.selectable)])
        except UsageError as error:
            if all(vendor.record.status == "passed" for vendor in vendors):
                raise
            return f"nothing was published: {error}"
        return ""

    def _trend(self, vendors: list[VendorRecord], started: str) -> list[TrendPoint]:
        names = {vendor.name for vendor in vendors}
        points = [p for p in self._last.trend if p.vendor in names] if self._last else []
        for vendor in vendors:
            if vendor.status != "skipped" and not self.plan.selection:
                counts = vendor.count(Severity.ERROR), vendor.count(Severity.WARNING)
                points.append(
                    TrendPoint(self._run.id, started, vendor.name, vendor.status, *counts)
                )
        recent = list(dict.fromkeys(point.run for point in points))[-TREND_RUNS:]
        return [point for point in points if point.run in recent]


def build_directly(plan: Plan, say: Say) -> RunRecord:
    """The whole build, without Prefect."""
    with Build.opened(plan, say) as build:
        for vendor in build.vendors:
            with vendor.guarded():
                if not vendor.fetch():
                    continue
                vendor.run("discover")
                for step in vendor.steps[1:]:
                    vendor.run(step, _progress(f"{vendor.name}: {step}", say))
                vendor.conclude()
        build.publish()
        return build.finish()


def exit_status(record: RunRecord) -> int:
    rules = {finding.rule for vendor in record.failed for finding in vendor.findings}
    return 2 if BUILD_INTERRUPTED.name in rules else int(not record.passed)


def _with_known_names(plan: Plan, before: dict[str, VendorRecord]) -> Plan:
    """A vendor whose root is missing keeps the name that its files last gave it."""
    taken = {vendor.name for vendor in plan.vendors}
    names = {earlier.root: name for name, earlier in before.items() if name not in taken}

    def named(vendor: Vendor) -> Vendor:
        if vendor.config.name or vendor.root not in names or os.path.isdir(vendor.root):
            return vendor
        return replace(vendor, name=names[vendor.root])

    return replace(
        plan, vendors=list(map(named, plan.vendors)), selected=list(map(named, plan.selected))
    )


def _progress(label: str, say: Say) -> Progress:
    """Prints only when a step takes long, and then once a second."""
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > 1:
            last = time.monotonic()
            say(f"{label}: {done:,} of {total:,}")

    return report


def _shadowed(vendors: list[VendorRecord]) -> list[Shadowed]:
    if len(vendors) < 2:
        return []
    defined = suppliers((v.name, ((op.name, op.soc) for op in v.ops)) for v in vendors)
    return [
        Shadowed(op, soc, names[0], names[1:]) for (op, soc), names in defined.items() if names[1:]
    ]
