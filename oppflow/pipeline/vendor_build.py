"""One vendor's way through a build: its steps, then publishing, or neither if nothing changed.

The steps and the publisher are imported where they are used, so that the last case starts quickly.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, Severity, printable
from oppflow.core.rules import Rule
from oppflow.core.selection import Selectable
from oppflow.core.socs import soc_from_label
from oppflow.core.work import Progress, silently
from oppflow.pipeline.baseline import Accepted, with_baseline
from oppflow.pipeline.output_folder import write_steps
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.pipeline.source import VendorSource
from oppflow.pipeline.tables import Tables
from oppflow.publish.manifest import Manifest
from oppflow.reports.record import (
    FETCH,
    STEPS,
    USUAL_STEPS,
    PackageRecord,
    StepRecord,
    VendorRecord,
)
from oppflow.work.file_state import Stamp, Stamps
from oppflow.work.pool import Pool, WorkerDied

if TYPE_CHECKING:
    from oppflow.pipeline.steps.runner import Evaluation
    from oppflow.pipeline.steps.state import Results
    from oppflow.publish.compiled import CompiledPackages
    from oppflow.publish.publisher import Published
    from oppflow.publish.selection import Contents

BUILD_INTERRUPTED = Rule(
    "build-interrupted",
    Severity.ERROR,
    finds="A vendor's build that the machine cut short: a full disk, an I/O fault, a dead worker.",
    why="It says nothing about the inputs, so the command exits with status 2.",
    fix="remove the cause and build again; the last good output is untouched",
    fatal=True,
)

# What decides which libregister.so a tiling library meets.
_LIBRARY_ENVIRONMENT = ("LD_LIBRARY_PATH", "ASCEND_HOME_PATH", "ASCEND_OPP_PATH")


Retry = Callable[[BaseException], bool]
"""Whether the caller will try again after this error."""


def never(error: BaseException) -> bool:
    return False


class Run(Struct, frozen=True):
    """What the vendors of one build share."""

    id: str
    plan: Plan
    baseline: list[Accepted]
    pool: Pool
    tables: Tables


class _Snapshot(Struct, frozen=True):
    """Everything that the last run looked at, and its result."""

    inputs: dict[str, Stamp] = {}
    outputs: dict[str, Stamp] = {}
    settings: bytes = b""
    record: VendorRecord | None = None
    """None if the same inputs might give another result."""
    selectable: list[Selectable] = []


class _Made(Struct, frozen=True):
    """All that publishing needs of the steps. The rest is let go, to make room for it."""

    contents: "Contents"
    compiled: "CompiledPackages | None"
    is_repeatable: bool


class VendorBuild:
    def __init__(self, vendor: Vendor, run: Run) -> None:
        self.name = vendor.name
        self.record = VendorRecord(vendor.name, vendor.root, "failed")
        self.selectable: list[Selectable] = []
        """Known only in a narrowed run."""
        self.steps = list(USUAL_STEPS)
        """The optional steps appear here once "discover" has run."""
        self.source = VendorSource(vendor, run.plan)
        self._vendor = vendor
        self._run = run
        self._baseline = [entry for entry in run.baseline if entry.vendor == vendor.name]
        self._cache = run.plan.cache(vendor.name)
        # A project's build makes all of its ops, so the errors of all count.
        selection = run.plan.selection
        self._selection = replace(selection, ops=()) if vendor.config.compile else selection
        self._done: dict[str, StepRecord] = {}
        self._evaluation: Evaluation | None = None
        self._made: _Made | None = None
        self._unchanged: VendorRecord | None = None
        self._settings = b""
        self._is_over = False
        self._documents: dict[str, bytes] = {}
        self._inputs, self._live = Stamps(vendor.root), Stamps(run.plan.out)

    def fetch(self) -> bool:
        """Whether there are sources for the steps. Only a vendor with a `git` setting needs it."""
        if not self.source.remote:
            return True
        self._done[FETCH] = self.source.fetch(self.source.remote)
        self.record = replace(self.record, steps=list(self._done.values()))
        if self.source.revision:
            self._vendor = replace(self._vendor, findings=tuple(self.source.findings))
        else:
            self._is_over = True
            self._fail(*self.source.findings)
        return not self._is_over

    def run(self, step: str, progress: Progress = silently) -> StepRecord:
        """Faults of the input become findings. The machine's faults are raised for a retry."""
        if step == STEPS[0]:
            self._begin()
        if self._evaluation:
            self._done[step] = self._evaluation.run(step, progress)
            self.steps = self._evaluation.steps
        elif self._unchanged:
            self.steps = [each.name for each in self._unchanged.steps if each.name != FETCH]
            last = next(record for record in self._unchanged.steps if record.name == step)
            self._done[step] = StepRecord(
                step, reused=last.ran + last.reused, summary=last.summary, idle=last.idle
            )
        self.record = replace(self.record, steps=list(self._done.values()))
        return self._done[step]

    @contextlib.contextmanager
    def guarded(self, will_retry: Retry = never) -> Iterator[None]:
        """Wrap each stage in this, so that a fault of the machine fails only this vendor."""
        try:
            yield
        except (OSError, WorkerDied) as error:
            if will_retry(error):
                raise
            self._is_over = True
            cause = str(error)
            if isinstance(error, OSError) and error.strerror:
                cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
            self._fail(BUILD_INTERRUPTED.at(Location("."), printable(cause)))

    def conclude(self) -> None:
        """Once the steps have run, decide the vendor's status. This writes no output."""
        if self._is_over:
            return
        if self._unchanged:
            self.record = replace(self._unchanged, steps=self.record.steps)
        elif evaluation := self._evaluation:
            findings = with_baseline(evaluation.findings(), self.name, self._baseline)
            self._documents = evaluation.documents(findings)
            if findings:
                from oppflow.pipeline.fixable import for_record

                findings = for_record(evaluation, findings)
            results = evaluation.results
            self.record = self._record_of(results, findings)
            self.selectable = evaluation.selectable() if self._run.plan.selection else []
            self._made = _Made(results.contents, results.compile.packages, evaluation.is_repeatable)
            self._evaluation = None

    def publish(self) -> None:
        """Unless errors forbid it, bring the vendor's output up to date."""
        if self._is_over:
            return
        if self._unchanged:
            if (self._inputs.seen, self._live.seen) != (self._inputs.earlier, self._live.earlier):
                self._remember(self._unchanged)
        elif self._made:
            self._write_steps()
            self._publish(self._made)
        self._is_over, self._made = True, None

    def withhold(self, reason: str) -> None:
        """Instead of `publish`: write only the steps' files."""
        self._write_steps()
        self.record = replace(self.record, published=False, notes=[*self.record.notes, reason])

    def _write_steps(self) -> None:
        if self._documents:
            write_steps(self._live, self.name, self._documents)
            # They are large, and publishing is when a build needs the most memory.
            self._documents = {}

    def _begin(self) -> None:
        plan, vendor = self._run.plan, self._vendor
        uses_library = vendor.config.tiling_library is not None
        environment = [os.environ.get(name) for name in _LIBRARY_ENVIRONMENT if uses_library]
        self._settings = msgpack.encode(
            (vendor, plan.selection, plan.keep_going, self._baseline, environment)
        )
        last = self._cache.load("snapshot", _Snapshot, plan.out) or _Snapshot()
        self._inputs, self._live = Stamps(vendor.root, last.inputs), Stamps(plan.out, last.outputs)
        with self.source.reading_revision():
            is_unchanged = (
                last.record
                and last.settings == self._settings
                and self._inputs.all_unchanged()
                and self._live.all_unchanged()
            )
        if is_unchanged:
            self._unchanged, self.selectable = last.record, last.selectable
        else:
            self._run.tables.prepare()
            from oppflow.pipeline.steps.runner import Compiling, Evaluation

            self._inputs.restart()
            self._live.restart()
            pool, compiling = self._run.pool, Compiling(plan, self._baseline)
            self._evaluation = Evaluation(vendor, self._inputs, self._cache, pool, compiling)

    def _publish(self, made: _Made) -> None:
        try:
            done = self._write(made.contents, made.compiled)
        except InputError as error:
            self._fail(error.finding)
            self._remember(None)
            return
        self._remember(self.record if made.is_repeatable else None)
        # True of this run only, so no part of the snapshot.
        notes = [f"files that oppflow had not written were moved to {to}" for to in done.displaced]
        self.record = replace(self.record, written=done.written, notes=self.record.notes + notes)

    def _record_of(self, results: "Results", findings: list[Finding]) -> VendorRecord:
        holds = self._selection.holds
        findings = [finding for finding in findings if holds(finding.op, finding.soc)]
        return replace(
            self.record,
            status="failed" if any(finding.fails for finding in findings) else "passed",
            findings=findings,
            compile=results.compile.record,
            ops=[op for op in results.op_records if holds(op.name, soc_from_label(op.soc))],
            omitted=[omission for omission in results.omitted if holds(omission.op, None)],
            layouts=[x for x in results.tiling.layouts if holds(x.op, soc_from_label(x.soc))],
            kernels=sum(holds(kernel.op, kernel.soc) for kernel in results.keys.kernels),
            kernel_counts=[n for n in results.kernel_counts if holds(n.op, soc_from_label(n.soc))],
            headers=sum(holds(f.op, f.soc) for f in results.tiling.contents.files.values()),
            torch_functions=results.registry.torch_functions,
            notes=[note for result in results.all for note in result.notes],
        )

    def _write(self, contents: "Contents", compiled: "CompiledPackages | None") -> "Published":
        from oppflow.publish.publisher import Published, Publisher
        from oppflow.publish.selection import Failures, assemble

        plan, failed = self._run.plan, self.record.status == "failed"
        if failed and not plan.keep_going:
            return Published()
        # Metadata must not take the place of a package that was compiled.
        if self._vendor.config.compile and not compiled:
            return Published()
        publisher = Publisher(self.name, self._live, self._run.pool, self._cache, self._run.id)
        failures = Failures(self.record.findings)
        files, tags = (compiled.assemble if compiled else assemble)(
            contents, failures, self._selection, publisher.manifest.files, self._live, self._inputs
        )
        if failed and not files:
            return Published()
        origin = self._vendor.origin
        manifest = Manifest(
            origin=origin,
            relative_origin=os.path.relpath(origin, plan.out),
            ops=contents.ops,
            files=tags,
        )
        # A narrowed run removes nothing else that was published, so it keeps an archive current.
        archive = self._vendor.archive or (bool(plan.selection) and publisher.has_archive)
        done = publisher.publish(files, manifest, self._vendor.root, archive)
        folders = compiled.folders if compiled else [f"vendors/{self.name}"]
        packages = [_package_record(f"{plan.out}/{folder}") for folder in folders]
        package = max(packages, key=lambda package: len(package.lacks))
        self.record = replace(
            self.record, published=True, left_out=failures.names(), package=package
        )
        if compiled and (record := self.record.compile):
            from oppflow.pipeline.compiling.kept import KeptPackages

            kept = KeptPackages(plan.out, self.name, self._inputs)
            kept.note_published((p.soc for p in compiled.packages), complete=not failed)
            installers = [path for path in compiled.installers if path in files]
            self.record = replace(self.record, compile=replace(record, installers=installers))
        return done

    def _fail(self, finding: Finding) -> None:
        findings = [replace(finding, vendor=self.name), *self.record.findings]
        self.record = replace(self.record, status="failed", findings=findings)

    def _remember(self, record: VendorRecord | None) -> None:
        snapshot = _Snapshot(
            self._inputs.seen, self._live.seen, self._settings, record, self.selectable
        )
        self._cache.store("snapshot", snapshot, self._run.plan.out)


def _package_record(folder: str) -> PackageRecord:
    """From the published folder, since a narrowed or partial run knows only part of it."""
    from oppflow.vendors.needs import files_in, is_library, package_lacks

    files = files_in(folder)
    if not (lacks := package_lacks(folder, files)):
        return PackageRecord("installable", [])
    return PackageRecord("incomplete" if any(map(is_library, files)) else "metadata only", lacks)
